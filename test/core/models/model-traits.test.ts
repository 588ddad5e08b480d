import { expect, test } from 'vitest';
import { ManualClock } from '../../../testing/manual-clock.ts';
import { getLastRequest } from '../../agent-helpers.ts';
import { MEMBER, OTHER_TENANT_OWNER, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

async function startAfterToolRejection() {
  const clock = new ManualClock();
  const foyer = await startTwoTenantFixture({ clock });
  await foyer.runCliJson('secret set acme LOCAL_API_KEY', 'first-acme-key');
  foyer.model.queue({ error: { status: 404, body: 'No endpoints found that support tool use' } });
  expect(await foyer.say(MEMBER, 'hi')).toContain('You said: hi');
  async function isOfferedTools(user) {
    await foyer.say(user, 'again');
    return getLastRequest(foyer).toolNames.length > 0;
  }
  return { foyer, clock, isOfferedTools };
}

test('the tools-unsupported trait applies to one workspace only, even when another uses the same key', async () => {
  const { foyer, isOfferedTools } = await startAfterToolRejection();
  await foyer.runCliJson('secret set default LOCAL_API_KEY', 'first-acme-key');
  expect(await isOfferedTools(MEMBER)).toBe(false);
  expect(await isOfferedTools(OTHER_TENANT_OWNER)).toBe(true);
  expect(await isOfferedTools('telegram:501')).toBe(true);
});

test('the tools-unsupported trait is logged once, without the key', async () => {
  const { foyer } = await startAfterToolRejection();
  await foyer.say(MEMBER, 'again');
  expect(foyer.logs.filter((line) => line.includes('"trait":"tools-unsupported"'))).toHaveLength(1);
  expect(foyer.logs.join()).not.toContain('first-acme-key');
});

test('the tools-unsupported trait expires after ten minutes', async () => {
  const { clock, isOfferedTools } = await startAfterToolRejection();
  clock.advance(9 * 60_000);
  expect(await isOfferedTools(MEMBER)).toBe(false);
  clock.advance(61_000);
  expect(await isOfferedTools(MEMBER)).toBe(true);
});

test('the tools-unsupported trait does not apply to a new key', async () => {
  const { foyer, isOfferedTools } = await startAfterToolRejection();
  await foyer.runCliJson('secret set acme LOCAL_API_KEY', 'second-acme-key');
  expect(await isOfferedTools(MEMBER)).toBe(true);
});

test('once a model has sent only a closing tag, previews in that workspace wait for the tag', async () => {
  const foyer = await startTwoTenantFixture();
  const previews = [];
  foyer.account().preview = { intervalMs: () => 1, update: async (_, text) => void previews.push(text) };
  foyer.model.respond = () => ({ text: 'SECRET plan</think>Hello there', chunks: 6, chunkDelayMs: 30 });
  async function getPreviewText(user) {
    previews.length = 0;
    expect(await foyer.say(user, 'hi')).toContain('Hello there');
    return previews.join();
  }
  await getPreviewText(MEMBER);
  expect(await getPreviewText(MEMBER)).toMatch(/^H[^S]*$/);
  expect(await getPreviewText(OTHER_TENANT_OWNER), 'another workspace has learned nothing').toContain('SECRE');
});

test('reasoning that reaches the length limit before its expected closing tag is not delivered', async () => {
  const foyer = await startTwoTenantFixture();
  foyer.model.queue('plan</think>Hi', { text: 'SECRET plan', finish: 'length' }, 'No tag');
  await foyer.say(MEMBER, 'one');
  expect(await foyer.say(MEMBER, 'two')).toContain('no answer');
  expect(await foyer.say(MEMBER, 'three')).toContain('No tag');
});
