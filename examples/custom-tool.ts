// A tool that calls a client's own shop with that client's own key: `foyer secret set <workspace> SHOP_TOKEN`.
import { createFoyer, defineTool, ToolError, z } from 'foyer';

const orderStatus = defineTool({
  name: 'order_status',
  description: "Look up one of the customer's orders",
  input: z.object({ number: z.int().positive() }),
  async run({ number }, { context, secret, signal }) {
    const token = await secret('SHOP_TOKEN');
    if (!token) throw new ToolError('This workspace has no shop.');
    // The user id comes from the context. As an argument, it would let the model impersonate any user.
    const query = new URLSearchParams({ customer: context.userId });
    const response = await fetch(`${process.env.SHOP_URL}/orders/${number}?${query}`, {
      headers: { authorization: `Bearer ${token}` },
      signal,
    });
    if (!response.ok) throw new ToolError(`The shop answered ${response.status}.`);
    return response.text();
  },
});

// Accounts and the model come from config.toml, as for the command.
const foyer = await createFoyer({ tools: [orderStatus] });
for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, foyer.stop);
await foyer.start();
