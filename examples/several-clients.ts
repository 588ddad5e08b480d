// One bot for several isolated clients. Each gets a workspace with its own prompt, budget and documents, and an invite for its Admin.
import { createFoyer } from 'foyer';

const CLIENTS = [
  { id: 'acme', name: 'ACME Corp', refunds: 'Refunds are given within 30 days.' },
  { id: 'globex', name: 'Globex', refunds: 'Refunds are never given.' },
];

const foyer = await createFoyer();
const existing = await foyer.manage('workspace.list');
for (const { id: workspace, name, refunds } of CLIENTS) {
  if (existing.some(({ workspace_id }) => workspace_id === workspace)) continue;
  await foyer.manage('workspace.create', { id: workspace, display_name: name });
  await foyer.manage('workspace.config', {
    workspace,
    set: { system_prompt: `You are the help desk of ${name}.`, 'budget.daily_tokens': '200000' },
  });
  await foyer.manage('knowledge.add', { workspace, name: 'refunds.md', text: refunds });
  const { code } = await foyer.manage('invite.create', { workspace, role: 'admin' });
  process.stdout.write(`${name}'s Admin sends the bot: /join ${code}\n`);
}

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, foyer.stop);
await foyer.start();
