import { expect, onTestFinished, test } from 'vitest';
import { createFoyer } from '../../app/index.ts';

test("start-up names each key and secret that a workspace lacks, a fallback's too, and none that it has", async () => {
  const foyer = await createFoyer({
    env: {},
    log: () => {},
    config: {
      identity: { profiles: { backend: 'memory' } },
      mcp: { crm: { url: 'http://127.0.0.1:1/', headers: { key: '{{secret.CRM}}' }, workspaces: ['acme', 'beta'] } },
      workspaces: {
        acme: { default_provider: 'openai', fallback: ['anthropic'] },
        beta: { default_provider: 'openai' },
      },
    },
  });
  onTestFinished(() => foyer.stop());
  for (const name of ['OPENAI_API_KEY', 'CRM']) {
    await foyer.manage('secret.set', { workspace: 'beta', name, value: 'a-value-of-beta' });
  }

  expect((await foyer.start({ listen: false })).warnings).toEqual([
    'Workspace acme cannot answer: provider openai has no key. Set OPENAI_API_KEY, or run: foyer secret set acme OPENAI_API_KEY',
    'Workspace acme may call provider anthropic, which has no key. Set ANTHROPIC_API_KEY, or run: foyer secret set acme ANTHROPIC_API_KEY',
    'Workspace acme lacks the MCP server crm. Run: foyer secret set acme CRM',
  ]);
});
