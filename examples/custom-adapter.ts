// An SMS gateway that posts messages to /channels/<account>, and takes replies at its own /messages.
// Use it with: createFoyer({ accounts: { sms: { adapter: smsAdapter(url, token) } } })
import { hash, timingSafeEqual } from 'node:crypto';
import { type Adapter, type AdapterHost, SendError, z } from 'foyer';

const messageSchema = z.object({ id: z.string(), from: z.string(), text: z.string() });
const computeSha256 = (text: string): Buffer => hash('sha256', text, 'buffer');

export function smsAdapter(url: string, token: string): Adapter {
  const headers = { authorization: `Bearer ${token}` };
  const callGateway = (path: string, init?: RequestInit): Promise<Response> =>
    fetch(url + path, { ...init, headers, signal: AbortSignal.timeout(10_000) });
  let host: AdapterHost | undefined;
  return {
    maxLength: 1600,
    async start(adapterHost) {
      const { ok, status } = await callGateway('/account');
      if (!ok) throw new Error(`The gateway returned HTTP ${status}: check the token`);
      host = adapterHost;
      host.alive();
    },
    async stop() {
      host = undefined;
    },
    async webhook(request) {
      const receivedHash = computeSha256(request.headers.get('authorization') ?? '');
      if (!timingSafeEqual(receivedHash, computeSha256(headers.authorization)))
        return new Response(null, { status: 401 });
      const { data } = messageSchema.safeParse(await request.json().catch(() => undefined));
      if (!data || !host) return new Response(null, { status: data ? 503 : 400 });
      // Acknowledge only after the message is stored. Foyer drops a duplicate with the same key.
      await host.receive([
        {
          type: 'message',
          key: data.id,
          sender: { kind: 'person', id: `x-sms:${data.from}` },
          chat: { id: data.from, direct: true, places: [] },
          text: data.text,
          sentAt: Date.now(),
          addressed: true,
        },
      ]);
      return new Response(null, { status: 204 });
    },
    async send({ chatId }, { text }, { key }) {
      const { ok, status } = await callGateway('/messages', {
        method: 'POST',
        body: JSON.stringify({ key, to: chatId, text }),
      });
      if (status === 429)
        throw new SendError('The gateway rate limit was exceeded', { kind: 'rate-limited', retryAfterMs: 1000 });
      if (status === 404) throw new SendError('No such number', { kind: 'refused' });
      // Any other error is retried, with backoff.
      if (!ok) throw new Error(`The gateway returned HTTP ${status}`);
    },
  };
}
