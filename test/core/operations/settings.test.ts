import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  ADMIN,
  findFilesContaining,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  runAsOperator,
  runAsUser,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

async function getModelAndPrompt(foyer, user) {
  await foyer.say(user, 'hi');
  const { model, system } = foyer.model.requests.at(-1);
  return `${model} ${system.split('\n')[0]}`;
}

test("settings layer as the file, its workspace table, the operator's stored value, the Owner's and the user's model", async () => {
  const foyer = await startTwoTenantFixture({
    config: { system_prompt: 'file', providers: { local: { models: ['m1', 'm2'] } } },
  });
  expect(await getModelAndPrompt(foyer, MEMBER)).toBe('m1 file');
  await foyer.reload({ workspaces: { acme: { system_prompt: 'table' } } });
  expect(await getModelAndPrompt(foyer, MEMBER)).toBe('m1 table');
  await foyer.runCliJson('workspace config acme --set system_prompt=stored');
  expect(await getModelAndPrompt(foyer, MEMBER)).toBe('m1 stored');
  await foyer.say(OWNER, '/config system_prompt owner');
  await foyer.say(OWNER, '/config default_model m2');
  expect(await getModelAndPrompt(foyer, MEMBER)).toBe('m2 owner');
  expect(await getModelAndPrompt(foyer, OTHER_TENANT_OWNER)).toBe('m1 file');
  expect(await foyer.say(OWNER, '/config unset system_prompt')).toContain("back to the operator's");
  expect(await getModelAndPrompt(foyer, MEMBER)).toBe('m2 stored');
  await foyer.runCliJson('workspace config acme --unset system_prompt --unset default_model');
  expect(await getModelAndPrompt(foyer, MEMBER)).toBe('m1 table');
  await foyer.say(MEMBER, '/set model m2');
  expect(await getModelAndPrompt(foyer, MEMBER)).toBe('m2 table');
  expect(await getModelAndPrompt(foyer, ADMIN)).toBe('m1 table');
});

test('a layer that changes the provider drops the inherited model', async () => {
  const foyer = await startTwoTenantFixture();
  expect(await foyer.runCliJson('workspace config acme --set default_provider=echo')).toMatchObject({
    default_model: 'echo',
  });
});

test("a layer that changes the provider does not offer the former provider's models", async () => {
  const foyer = await startTwoTenantFixture({ config: { allowed_models: ['m2', 'local/m3'] } });
  await foyer.runCliJson('workspace config acme --set default_provider=echo');
  expect(await foyer.say(MEMBER, '/set model m2')).toContain('choices here: local/m3, default');
  expect(await foyer.say(OTHER_TENANT_OWNER, '/set model m2')).toContain('Saved');
});

test('once the operator tightens a policy, the settings show it and not the older choice', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.say(ADMIN, '/tools http_fetch allow');
  await foyer.say(ADMIN, '/tools default allow');
  await foyer.reload({ security: { tool_policy: { default: 'supervised', tools: { http_fetch: 'deny' } } } });
  expect(await foyer.runCliJson('workspace config acme')).toMatchObject({
    'security.tool_policy.default': 'supervised',
    'security.tool_policy.tools.http_fetch': 'deny',
  });
  expect((await runAsOperator(foyer, 'tools.list', { workspace: 'acme' })).default.policy).toBe('supervised');
});

test("an Owner never sets the operator's keys, and never loosens its limits", async () => {
  const config = { budget: { daily_tokens: 1000 }, security: { tool_policy: { tools: { http_fetch: 'deny' } } } };
  const foyer = await startTwoTenantFixture({ config });
  const before = await foyer.runCliJson('workspace config acme');
  const expectedErrors = {
    'providers.local.api_url http://127.0.0.1:1': 'Only the operator sets',
    'limits.messages_per_minute 999': 'Only the operator sets',
    'agent.max_steps 99': 'Only the operator sets',
    'memory.backend postgres': 'Only the operator sets',
    'allowed_models big': 'Only the operator sets',
    'budget {daily_tokens = 9999}': 'Only the operator sets',
    'security.tool_policy.rules [{policy = "allow"}]': 'Only the operator sets',
    'budget.daily_tokens 1001': 'never loosen',
    'budget.daily_tokens unlimited': 'never loosen',
    'security.tool_policy.tools.http_fetch supervised': 'never loosen',
    'default_model big': 'not one of the choices',
    'default_provider anthropic': 'not one of the choices',
  };
  for (const [pair, reason] of Object.entries(expectedErrors)) {
    expect(await foyer.say(OWNER, `/config ${pair}`), pair).toContain(reason);
  }
  const looserPolicy = { workspace: 'acme', tool: 'http_fetch', policy: 'allow' };
  expect((await runAsUser(foyer, ADMIN, 'acme', 'tools.set', looserPolicy)).refusal.code).toBe('looser_than_operator');
  expect(await foyer.runCliJson('workspace config acme')).toEqual(before);
});

test("the lower of the Owner's and the operator's budget applies", async () => {
  const foyer = await startTwoTenantFixture({ config: { budget: { daily_tokens: 1000 } } });
  await foyer.say(OWNER, '/config budget.daily_tokens 500');
  expect(await foyer.runCliJson('workspace config acme')).toMatchObject({ 'budget.daily_tokens': 500 });
  await foyer.reload({ budget: { daily_tokens: 100 } });
  expect(await foyer.runCliJson('workspace config acme')).toMatchObject({ 'budget.daily_tokens': 100 });
});

// biome-ignore-start lint/suspicious/noTemplateCurlyInString: the config file's own syntax
test('a stored setting is kept verbatim, without variable expansion', async () => {
  const foyer = await startTwoTenantFixture({ env: { PRIVATE: 'CANARY' } });
  for (const text of ['Say ${PRIVATE}', '"Be kind" # always', '42', 'one, two', '"a", "b"']) {
    await foyer.say(OWNER, `/config system_prompt ${text}`);
    expect(await getModelAndPrompt(foyer, MEMBER)).toBe(`m1 ${text}`);
  }
});

test('storing a setting leaves the file as it was, and writes its secrets nowhere', async () => {
  const config = { providers: { local: { api_key: '${MODEL_KEY}' } } };
  const foyer = await startTwoTenantFixture({ config, env: { MODEL_KEY: 'CANARY_key' } });
  const readConfigFile = () => readFileSync(join(foyer.deployment.directory, 'config.toml'), 'utf8');
  const before = readConfigFile();
  await foyer.runCliJson('workspace config acme --set default_model=m2');
  expect(await getModelAndPrompt(foyer, MEMBER)).toMatch(/^m2 /);
  expect(foyer.model.requests[0].headers.authorization).toBe('Bearer CANARY_key');
  expect(readConfigFile()).toBe(before);
  expect(findFilesContaining(foyer.deployment, 'CANARY_key')).toEqual([]);
});
// biome-ignore-end lint/suspicious/noTemplateCurlyInString: the config file's own syntax

test("a workspace that the file declares has the file's settings when it is created again", async () => {
  const foyer = await startTwoTenantFixture({ config: { workspaces: { acme: { display_name: 'ACME Corp' } } } });
  expect((await foyer.runCli('workspace delete acme --confirm')).stdout).toContain('still declares it');
  await foyer.runCliJson('workspace create acme');
  expect(await foyer.runCliJson('workspace list')).toContainEqual(
    expect.objectContaining({ workspace_id: 'acme', display_name: 'ACME Corp', members: 0 }),
  );
});
