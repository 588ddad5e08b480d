import assert from 'node:assert/strict';
import { eventually } from '../eventually.ts';
import { TestHarness } from '../harness.ts';
import type { Driver, Lack } from './driver.ts';
import { assertExcludes, assertIncludes, ContractFixture, type StartHarness } from './fixture.ts';

const ANA = { user: 1 };
const BEN = { user: 2 };
const ANA_IN_GROUP = { user: 1, group: true };
const BEN_IN_GROUP = { user: 2, group: true };
/** Longer than the `eventually` timeout, so that a failure reports the failed assertion. */
const TEST_TIMEOUT_MS = 60_000;

/** The `test` of vitest or of `node:test`. */
export type DeclareTest = (name: string, options: { timeout: number }, body: () => Promise<void>) => unknown;

/** Declares the adapter conformance tests. They use the adapter's real SDK, a mock server and a Foyer server. */
export function adapterContract(driver: Driver, test: DeclareTest): void {
  defineAdapterContractTests(driver, test, TestHarness.start);
}

/** `adapterContract` on the harness that `startHarness` creates, which selects the store. */
export function defineAdapterContractTests(driver: Driver, test: DeclareTest, startHarness: StartHarness): void {
  function defineContractTest(
    name: string,
    requiredCapabilities: Lack[],
    body: (fixture: ContractFixture) => Promise<void>,
    withBadToken = false,
  ): void {
    if (requiredCapabilities.some((capability) => driver.lacks.includes(capability))) return;
    test(`${driver.name}: ${name}`, { timeout: TEST_TIMEOUT_MS }, () =>
      ContractFixture.run(driver, startHarness, withBadToken, body),
    );
  }
  const broadestChat = driver.lacks.includes('groups') ? ANA : ANA_IN_GROUP;
  const measureText = (text: string): number => (driver.limit.unit === 'utf8' ? Buffer.byteLength(text) : text.length);

  async function assertLongReplyDelivered({ replyWith }: ContractFixture, sizeFactor: number): Promise<void> {
    let reply = '';
    for (let n = 0; measureText(reply) < driver.limit.max * sizeFactor; n++) reply += `안녕${n}你好😀مرحبا `;
    reply += 'fin';
    const parts = (await replyWith(ANA, reply)).map(({ text }) => text);
    assert.ok(parts.length > sizeFactor, `The reply came in only ${parts.length} parts`);
    assert.deepEqual(
      parts.filter((part) => measureText(part) > driver.limit.max || !part.isWellFormed()),
      [],
    );
    assert.equal(parts.join('').replace(/\s/g, ''), reply.replace(/\s/g, ''));
  }

  async function assertWebhookRejected(
    { bot, ask, texts, modelSaw }: ContractFixture,
    flaw: 'forged' | 'stale',
  ): Promise<void> {
    assert.match(String(await bot.postWebhook?.({ ...ANA, text: 'wordFlawed' }, flaw)), /^40[013]$/);
    await ask(ANA, 'wordTrue');
    assert.deepEqual(texts(ANA), ['re wordTrue']);
    assertExcludes(modelSaw(), 'wordFlawed');
  }

  defineContractTest(
    'first contact registers each person under their platform id, and answers them apart',
    [],
    async ({ foyer, bot, ask, texts }) => {
      await ask(ANA, 'wordAna');
      await ask(BEN, 'wordBen');
      assert.deepEqual([texts(ANA), texts(BEN)], [['re wordAna'], ['re wordBen']]);
      assertExcludes(foyer.model.requests.at(-1)?.raw, 'wordAna');
      const members = JSON.stringify(await foyer.manage('identity.list'));
      for (const { user } of [ANA, BEN]) assertIncludes(members, JSON.stringify(bot.userId(user)));
    },
  );

  defineContractTest(
    'a group is answered in the group, under the id of the speaker',
    ['groups'],
    async ({ foyer, bot, ask, texts }) => {
      await ask(ANA, 'wordPrivate');
      await ask(ANA_IN_GROUP, 'wordAna');
      await ask(BEN_IN_GROUP, 'wordBen');
      assert.deepEqual([texts(ANA), texts(ANA_IN_GROUP)], [['re wordPrivate'], ['re wordAna', 're wordBen']]);
      assertIncludes(foyer.model.requests.at(-1)?.raw, 'wordAna');
      assertExcludes(foyer.model.requests.at(-1)?.raw, 'wordPrivate');
      assertIncludes(JSON.stringify(await foyer.manage('identity.list')), JSON.stringify(bot.userId(BEN.user)));
    },
  );

  defineContractTest(
    'group talk that is not for the bot gets no answer',
    ['groups', 'unaddressed-messages'],
    async ({ bot, ask, texts, modelSaw }) => {
      await bot.say({ ...BEN_IN_GROUP, text: 'wordChatter', addressed: false });
      await ask(ANA_IN_GROUP, 'wordAsked');
      assert.deepEqual(texts(ANA_IN_GROUP), ['re wordAsked']);
      assertExcludes(modelSaw(), 'wordChatter');
    },
  );

  defineContractTest(
    'a message delivered twice is answered once, and the same words said twice, twice',
    [],
    async ({ bot, ask, texts }) => {
      await (await ask(ANA, 'wordSame')).redeliver();
      await bot.say({ ...ANA, text: 'wordSame' });
      await ask(ANA, 'wordLast');
      assert.deepEqual(texts(ANA), ['re wordSame', 're wordSame', 're wordLast']);
    },
  );

  for (const [author, description, capability] of [
    ['self', 'its own', 'own-messages'],
    ['other-bot', "other bots'", 'bot-flag'],
  ] as const) {
    defineContractTest(`${description} messages are ignored`, [capability], async ({ foyer, bot, ask, modelSaw }) => {
      await bot.say({ ...broadestChat, text: 'wordMachine', author });
      await ask(broadestChat, 'wordHuman');
      assert.equal(foyer.model.requests.length, 1);
      assertExcludes(modelSaw(), 'wordMachine');
    });
  }

  defineContractTest('a burst is answered in order', [], async ({ foyer, bot, texts }) => {
    const hasReplyQuota = driver.lacks.includes('unlimited-replies');
    const words = Array.from({ length: hasReplyQuota ? 4 : 8 }, (_, n) => `word${n}`);
    // Under a reply quota, several may share a message.
    const getReplies = (): string[] => (hasReplyQuota ? texts(ANA).flatMap((text) => text.split('\n\n')) : texts(ANA));
    foyer.model.hold();
    for (const text of words) await bot.say({ ...ANA, text });
    foyer.model.release();
    await eventually(() => assertIncludes(getReplies(), `re ${words.at(-1)}`));
    await foyer.idle();
    assert.deepEqual(
      getReplies(),
      words.map((word) => `re ${word}`),
    );
  });

  defineContractTest('non-Latin text reaches the model unchanged', [], async ({ bot, answered, foyer }) => {
    const text = '안녕하세요 你好 مرحبا 👩‍👩‍👧 1 < 2 & 3 wordScripts';
    await bot.say({ ...ANA, text });
    await answered(ANA, 'wordScripts');
    assertIncludes(foyer.model.requests[0]?.lastUserText, text);
  });

  defineContractTest('a long non-Latin reply arrives whole, in parts that fit', [], (fixture) =>
    assertLongReplyDelivered(fixture, 2.2),
  );
  defineContractTest('a reply of many parts arrives whole', ['unlimited-replies'], (fixture) =>
    assertLongReplyDelivered(fixture, 7),
  );

  defineContractTest('model output notifies nobody', [], async ({ replyWith }) => {
    const posted = await replyWith(broadestChat, `${driver.unsafeMentions} fin`);
    assert.deepEqual(
      posted.filter(({ pings }) => pings),
      [],
    );
  });

  defineContractTest(
    'a reply that meets a rate limit arrives once, before the next',
    ['rate-limit'],
    async ({ bot, ask, texts }) => {
      const wasRateLimited = bot.rateLimitNextSend?.();
      await bot.say({ ...ANA, text: 'wordFirst' });
      await ask(ANA, 'wordSecond');
      assert.equal(wasRateLimited?.(), true);
      assert.deepEqual(texts(ANA), ['re wordFirst', 're wordSecond']);
    },
  );

  defineContractTest('a dropped connection loses and doubles nothing', [], async ({ bot, ask, texts }) => {
    await ask(ANA, 'wordBefore');
    await bot.dropConnection();
    await ask(ANA, 'wordAfter');
    assert.deepEqual(texts(ANA), ['re wordBefore', 're wordAfter']);
  });

  defineContractTest(
    'a restart keeps the conversation, and answers nothing again',
    [],
    async ({ foyer, ask, texts, restart }) => {
      const deliveryHandle = await ask(ANA, 'wordBefore');
      await restart();
      await deliveryHandle.redeliver();
      await ask(ANA, 'wordAfter');
      assert.deepEqual(texts(ANA), ['re wordBefore', 're wordAfter']);
      assertIncludes(foyer.model.requests.at(-1)?.raw, 'wordBefore');
    },
  );

  defineContractTest(
    'what is said while Foyer is down is answered first',
    ['backlog'],
    async ({ bot, ask, texts, restart }) => {
      await ask(ANA, 'wordBefore');
      await restart(async () => {
        for (const text of ['wordDown1', 'wordDown2']) await bot.say({ ...ANA, text });
      });
      await ask(ANA, 'wordAfter');
      assert.deepEqual(texts(ANA), ['re wordBefore', 're wordDown1', 're wordDown2', 're wordAfter']);
    },
  );

  defineContractTest(
    'a bad token stops that account alone, and no log holds a token',
    [],
    async ({ foyer, bots, health, ask }) => {
      await eventually(() => assert.equal(health('bad')?.state, 'unhealthy'));
      assert.match(health('bad')?.reason ?? '', /token|secret/i);
      await ask(ANA, 'wordStill');
      assert.equal(health('good')?.state, 'healthy');
      const secrets = Object.values(bots).flatMap((bot) => bot.secrets);
      assert.notDeepEqual(secrets, []);
      for (const secret of [...secrets, 'wordStill']) assertExcludes(foyer.logs.join('\n'), secret);
    },
    true,
  );

  defineContractTest('a forged webhook is refused', ['webhook'], (fixture) => assertWebhookRejected(fixture, 'forged'));
  defineContractTest('a stale webhook is refused', ['webhook', 'webhook-timestamp'], (fixture) =>
    assertWebhookRejected(fixture, 'stale'),
  );
}
