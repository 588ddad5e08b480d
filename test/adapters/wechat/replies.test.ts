import { describe, expect, test } from 'vitest';
import { escapeActiveMarkup } from '../../../adapters/wechat/render.ts';
import { LAN, startFoyer } from './setup.ts';

const createSentences = (count: number) => Array.from({ length: count }, (_, n) => `第${n}句。`);
const findSentences = (texts: string[]) =>
  texts
    .join('')
    .replace(/\s*\(There is more.*?\)/g, '')
    .match(/第\d+句。/g);

describe('through the customer-service API', () => {
  test('a long answer fills five replies, and the rest survives a restart and comes with /more', async () => {
    const { account, foyer, waitUntilHealthy, getReplies } = await startFoyer();
    foyer.model.queue(createSentences(1200).join(' '));
    const first = await getReplies('go');
    expect(first.map((text) => text.includes('/more'))).toEqual([false, false, false, false, true]);
    await foyer.restart();
    await waitUntilHealthy();
    expect(findSentences([...first, ...(await getReplies('/more'))])).toEqual(createSentences(1200));
    expect(account.refusals).toEqual([]);
  });

  test('a burst of more messages than there are replies loses no answer', async () => {
    const { account, foyer, getReplies } = await startFoyer();
    const words = Array.from({ length: 12 }, (_, n) => `word${n}`);
    foyer.model.hold();
    for (const word of words) await account.say(LAN, word);
    foyer.model.release();
    await foyer.idle();
    expect(account.textsTo(LAN).at(-1)).toMatch(/\/more|word11/);
    await getReplies('/more');
    expect(
      account
        .textsTo(LAN)
        .join(' ')
        .match(/word\d+/g),
    ).toEqual(words);
  });

  test.each([45015, 45047])('a reply that WeChat turns down with %i comes before the next answer', async (code) => {
    const { account, getReplies } = await startFoyer();
    account.faults.push(code);
    expect(await getReplies('one')).toEqual([]);
    expect((await getReplies('two')).join(' ')).toMatch(/^re one\s+re two$/);
  });

  test('a rate-limited reply is sent after the retry delay', async () => {
    const { account, clock } = await startFoyer();
    account.faults.push(45011);
    await account.say(LAN, 'one');
    await expect.poll(() => clock.waits).toContain(60_000);
    expect(account.shown).toEqual([]);
    const refusedAt = clock.now();
    // In steps, so that the node keeps its lease.
    const advanceAndGetTexts = () => {
      if (clock.now() - refusedAt < 60_000) clock.advance(1000);
      return account.textsTo(LAN);
    };
    await expect.poll(advanceAndGetTexts).toEqual(['re one']);
    expect(clock.now() - refusedAt).toBe(60_000);
  });

  test('one token serves every reply, and a revoked one is replaced at once', async () => {
    const { server, getReplies } = await startFoyer();
    const issued = () => server.calls.filter((path) => path.endsWith('stable_token')).length;
    await getReplies('one');
    await getReplies('two');
    expect(issued()).toBe(1);
    server.revokeTokens();
    expect(await getReplies('three')).toEqual(['re three']);
    expect(issued()).toBe(2);
  });

  test('a follower that answers every reply is stopped after one notice', async () => {
    const { getReplies } = await startFoyer({ config: { limits: { messages_per_minute: 3 } } });
    const shown = [];
    for (let n = 0; n < 8; n++) shown.push(...(await getReplies('hi')));
    expect(shown).toEqual(['re hi', 're hi', 're hi', expect.not.stringContaining('re hi')]);
  });
});

describe('for an account that may not use that API', () => {
  /** Starts Foyer with a blocked model, and returns functions that let callback attempts time out. */
  async function startWithBlockedModel() {
    const fixture = await startFoyer({ verified: false });
    const { clock, account } = fixture;
    async function timeOutAttempt() {
      await expect.poll(() => clock.waits).toContain(4000);
      clock.advance(4000);
      await expect.poll(() => account.open === 0 || clock.waits.includes(5000)).toBe(true);
      clock.advance(1000);
    }
    async function timeOutAllAttempts(text: string) {
      const pendingMessage = account.say(LAN, text);
      for (let n = 0; n < 3; n++) await timeOutAttempt();
      return pendingMessage;
    }
    fixture.foyer.model.hold();
    return { ...fixture, timeOutAttempt, timeOutAllAttempts };
  }

  test.each([false, true])('the first reply already goes in the response (plaintext: %s)', async (plaintext) => {
    const { account, foyer } = await startFoyer({ verified: false, plaintext });
    expect(await account.say(LAN, 'hello')).toBe(1);
    expect(account.shown).toEqual([{ openId: LAN, text: 're hello', by: 'response' }]);
    expect(foyer.logs.join()).toContain('48001');
  });

  test('model text cannot leave its CDATA or become a link', async () => {
    const { foyer, getReplies } = await startFoyer({ verified: false });
    foyer.model.queue('`]]></Content><MsgType>news</MsgType> <a href="https://evil.example">bank</a>`');
    expect(await getReplies('go')).toEqual([
      ']]></Content><MsgType>news</MsgType> ＜a href="https://evil.example">bank＜/a>',
    ]);
  });

  test("an answer that takes over ten seconds goes in WeChat's third try", async () => {
    const { account, foyer, timeOutAttempt } = await startWithBlockedModel();
    const pendingMessage = account.say(LAN, 'hello');
    await timeOutAttempt();
    await timeOutAttempt();
    foyer.model.release();
    expect(await pendingMessage).toBe(3);
    expect(account.textsTo(LAN)).toEqual(['re hello']);
    expect(foyer.model.requests).toHaveLength(1);
  });

  test('a reply that misses all three attempts is announced, held, and fetched with /more', async () => {
    const { account, foyer, getReplies, timeOutAllAttempts } = await startWithBlockedModel();
    expect(await timeOutAllAttempts('hello')).toBe(3);
    expect(account.textsTo(LAN)).toEqual([expect.stringContaining('/more')]);
    foyer.model.release();
    await foyer.idle();
    expect(await getReplies('/more')).toEqual(['re hello']);
    expect(await getReplies('/more')).toEqual(['Nothing more is waiting.']);
  });

  test('a /more that comes early waits for the answer', async () => {
    const { account, clock, foyer, timeOutAllAttempts } = await startWithBlockedModel();
    await timeOutAllAttempts('hello');
    const pendingMessage = account.say(LAN, '/more');
    await expect.poll(() => clock.waits).toContain(4000);
    foyer.model.release();
    await pendingMessage;
    expect(account.textsTo(LAN).slice(1)).toEqual(['re hello']);
  });

  test('a new question first gets the held answer, which says that there is more', async () => {
    const { account, foyer, getReplies, timeOutAllAttempts } = await startWithBlockedModel();
    await timeOutAllAttempts('one');
    foyer.model.release();
    await foyer.idle();
    foyer.model.hold();
    await account.say(LAN, 'two');
    expect(account.textsTo(LAN).at(-1)).toMatch(/^re one\s+.*\/more/);
    foyer.model.release();
    await foyer.idle();
    expect(await getReplies('/more')).toEqual(['re two']);
  });

  test('the timeout notice is not repeated, so it cannot sustain a loop with another bot', async () => {
    const { account, foyer, timeOutAllAttempts } = await startWithBlockedModel();
    await timeOutAllAttempts('one');
    await timeOutAllAttempts('two');
    foyer.model.release();
    await foyer.idle();
    expect(account.textsTo(LAN)).toHaveLength(1);
  });

  test('a long answer arrives whole, one /more at a time', async () => {
    const { foyer, getReplies } = await startFoyer({ verified: false });
    foyer.model.queue(createSentences(500).join(' '));
    const shown = await getReplies('go');
    while (shown.at(-1)?.includes('/more')) shown.push(...(await getReplies('/more')));
    expect(findSentences(shown)).toEqual(createSentences(500));
  });

  test('a response that was lost is given again on the next try', async () => {
    const { account } = await startFoyer({ verified: false });
    const signed = account.sign(account.compose(LAN, 'hello'));
    await account.request(signed);
    await account.deliver(signed);
    expect(account.textsTo(LAN)).toEqual(['re hello']);
  });

  test('a send that fails with 48001 switches to passive replies and keeps its reply', async () => {
    const { account, getReplies } = await startFoyer();
    account.verified = false;
    expect(await getReplies('one')).toEqual([]);
    expect(await getReplies('/more')).toEqual(['re one']);
  });
});

test('active markup is escaped within the size limit, and other text is unchanged', () => {
  const active = '<A\nhref="x">y</a> < a data-miniprogram-appid="1"> <\0a href="x"> weixin://dl/x #小程序://店/abc';
  expect(escapeActiveMarkup(active)).toBe(
    '＜A\nhref="x">y＜/a> ＜ a data-miniprogram-appid="1"> ＜a href="x"> weixin：//dl/x #小程序：//店/abc',
  );
  const full = '<a href="x">'.repeat(100);
  expect(escapeActiveMarkup(full, full.length)).toBe('[a href="x">'.repeat(100));
  const harmless = 'List<String> 1 < 2 <article> https://example.com/a rtmp://x';
  expect(escapeActiveMarkup(harmless)).toBe(harmless);
});
