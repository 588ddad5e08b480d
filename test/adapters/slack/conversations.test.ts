import { setTimeout as delay } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { getDisplayedText } from '../../../testing/slack/wire.ts';
import { ANA, ANA_DM, DEV, startFoyer, waitForAcknowledgements } from './setup.ts';

test('a mention opens a thread, in which follow-ups need no mention', async () => {
  const { app, foyer, collectReplies, getReplyText } = await startFoyer();
  const [{ thread }] = await collectReplies(DEV, () => app.say(ANA, 'first', { channel: DEV, mention: true }));
  expect(app.said.get(thread)?.text).toContain('first');
  expect(await getReplyText('U0BEN', 'second', { channel: DEV, thread, mention: false })).toContain('second');
  expect(await getReplyText('U0BEN', 'chatter', { channel: DEV, thread: app.nextTs(), mention: false })).toBe('');
  await getReplyText(ANA, 'apart', { channel: DEV });
  expect(foyer.model.requests.map(({ raw }) => raw.includes('second'))).toEqual([false, true, false]);
});

test('after people address each other in a thread, the bot answers only from its next mention on', async () => {
  const { app, collectReplies, getReplyText } = await startFoyer();
  const [{ thread }] = await collectReplies(DEV, () => app.say(ANA, 'first', { channel: DEV, mention: true }));
  const replyInThread = (user, text, mention = false) => getReplyText(user, text, { channel: DEV, thread, mention });
  const lunch = app.message('U0BEN', '<@U0ANA> want lunch?', { channel: DEV, thread });
  expect(await collectReplies(DEV, () => app.emit(lunch))).toEqual([]);
  expect(await replyInThread(ANA, 'sure')).toBe('');
  await delay(2);
  expect(await replyInThread(ANA, 'where to?', true)).toContain('where to?');
  expect(await collectReplies(DEV, () => app.emit(lunch))).toEqual([]);
  expect(await replyInThread(ANA, 'and tomorrow?')).toContain('and tomorrow?');
});

test('a pasted table reaches the model', async () => {
  const { foyer, getReplyText } = await startFoyer();
  const rows = [['Tea', '1,200'].map((text) => ({ type: 'raw_text', text }))];
  await getReplyText(ANA, 'add these up', { event: { attachments: [{ blocks: [{ type: 'table', rows }] }] } });
  expect(foyer.model.requests.at(-1).raw).toContain('| Tea | 1,200 |');
});

test('"summarise the above" gives the model the messages of that channel only, with their writers', async () => {
  const { app, foyer, getReplyText } = await startFoyer();
  await app.say('U0BENEDICT', 'the ferry leaves at nine', { channel: DEV });
  await app.say('U0EVE', 'marker of another channel', { channel: 'C0OTHER' });
  await getReplyText(ANA, 'summarise the above', { channel: DEV });
  expect(foyer.model.requests.at(-1).raw).toMatch(/benedict.*the ferry leaves at nine/);
  expect(foyer.model.requests.at(-1).raw).not.toContain('marker of another channel');
});

test("a voice clip is answered from Slack's transcript, without a transcription model", async () => {
  const { foyer, getReplyText } = await startFoyer();
  const transcription = { status: 'complete', preview: { content: 'book the ferry' } };
  const files = [{ id: 'F1', subtype: 'slack_audio', mimetype: 'audio/mp4', transcription }];
  await getReplyText(ANA, '', { event: { subtype: 'file_share', files } });
  expect(foyer.model.requests.at(-1).raw).toContain('book the ferry');
});

test('with mention_only = false, a message without a mention is answered', async () => {
  const { getReplyText } = await startFoyer({ account: { mention_only: false } });
  expect(await getReplyText(ANA, 'anyone?', { channel: DEV, mention: false })).toContain('anyone?');
});

test('a thread in a direct chat is answered in the thread, within the one session', async () => {
  const { app, foyer, collectReplies, getReplyText } = await startFoyer();
  await getReplyText(ANA, 'marker');
  const thread = app.nextTs();
  expect(await collectReplies(ANA_DM, () => app.say(ANA, 'more', { thread }))).toMatchObject([{ thread }]);
  expect(foyer.model.requests.at(-1).raw).toContain('marker');
});

test('/stop in the thread turns the stream into a notice', async () => {
  const { app, foyer } = await startFoyer();
  foyer.model.queue({ text: 'a story that never ends', hang: 3 });
  const { ts } = await app.say(ANA, 'go', { channel: DEV, mention: true });
  await expect.poll(() => app.messagesIn(DEV)[0]?.streaming).toBe(true);
  await app.say(ANA, 'wait for the handle');
  await expect.poll(() => app.textsIn(ANA_DM)).toHaveLength(1);
  await app.say(ANA, '/stop', { channel: DEV, thread: ts, mention: true });
  await expect.poll(() => app.textsIn(DEV)).toEqual(['Stopped.']);
});

describe.each(['socket', 'http'] as const)('by %s', (transport) => {
  test('a retry alone, and copies under other event ids, make one turn, acknowledged before it', async () => {
    const { app, foyer } = await startFoyer({ transport });
    foyer.model.hold();
    const message = app.message(ANA, 'once', { channel: DEV, mention: true });
    await app.deliveries.push('events_api', app.callback(message), 1);
    await Promise.all([app.emit(message), app.emit(message)]);
    await waitForAcknowledgements(app);
    foyer.model.release();
    await foyer.idle();
    expect(foyer.model.requests).toHaveLength(1);
    expect(app.messagesIn(DEV)).toHaveLength(1);
  });

  test('message and app_mention get one reply, in either order and together', async () => {
    const { app, collectReplies } = await startFoyer({ transport });
    for (const order of ['message first', 'mention first', 'together']) {
      const message = app.message(ANA, 'ping', { channel: DEV, mention: true });
      const copies = [message, { ...message, type: 'app_mention', channel_type: undefined }];
      if (order === 'mention first') copies.reverse();
      const replies = await collectReplies(DEV, async () => {
        if (order === 'together') return Promise.all(copies.map((copy) => app.emit(copy)));
        for (const copy of copies) await app.emit(copy).then(() => waitForAcknowledgements(app));
      });
      expect(replies).toHaveLength(1);
    }
  });

  test('/foyer replies ephemerally in a channel, and formats commands for the chat type', async () => {
    const { app, collectReplies } = await startFoyer({ transport });
    for (const text of ['', 'help', 'nonsense']) {
      const [help] = await collectReplies(DEV, () => app.command(ANA, text, DEV));
      expect(help.onlyFor).toBe(ANA);
      expect(help.thread).toBeUndefined();
      expect(getDisplayedText(help)).toContain(text === 'nonsense' ? '@foyer /help' : '@foyer /new');
    }
    expect(getDisplayedText((await collectReplies(ANA_DM, () => app.command(ANA, 'help')))[0])).toContain('/foyer new');
  });

  test('/foyer returns a hint where the command cannot run', async () => {
    const { app, foyer } = await startFoyer({ transport });
    app.channels.set('D0HUMANS', null).set('C0OTHER', { is_member: false });
    const tries = [
      await app.command(ANA, 'new', DEV),
      await app.command(ANA, 'export', 'D0HUMANS'),
      await app.command(ANA, 'whoami', 'C0OTHER'),
    ];
    await waitForAcknowledgements(app);
    const hints = tries.map(({ acknowledgement }) => acknowledgement.text);
    expect(hints).toEqual(
      ['@foyer /new', '/invite @foyer', '/invite @foyer'].map((text) => expect.stringContaining(text)),
    );
    expect(await foyer.runCliJson('identity list')).toEqual([]);
  });

  test('a button acts as the person who pressed it', async () => {
    const { app, foyer, collectReplies, getReplyText } = await startFoyer({ transport });
    await getReplyText('U0BEN', 'hello');
    await foyer.runCliJson('identity assign slack:T0HOME:U0ANA --workspace default --role admin');
    const [question] = await collectReplies(DEV, () => app.say(ANA, '/remove @ben', { channel: DEV, mention: true }));
    const members = async () => JSON.stringify(await foyer.runCliJson('identity list'));
    await collectReplies(DEV, () => app.press('U0EVE', question, 'Confirm'));
    expect(await members()).toContain('U0BEN');
    await collectReplies(DEV, () => app.press(ANA, question, 'Confirm'));
    expect(await members()).not.toContain('U0BEN');
  });
});

test('a private answer is ephemeral, is shown where the asker looks, and pings nobody', async () => {
  const { app, foyer, collectReplies, getReplyText } = await startFoyer();
  app.users.set('U0BEN', { profile: { display_name: '<!channel> @everyone' } });
  await getReplyText('U0BEN', 'hello');
  await foyer.runCliJson('identity assign slack:T0HOME:U0ANA --workspace default --role admin');
  for (const thread of [undefined, app.nextTs()]) {
    const answers = await collectReplies(DEV, () => app.say(ANA, '/users', { channel: DEV, thread, mention: true }));
    expect(answers).toMatchObject([{ onlyFor: ANA, thread, pinged: false }]);
    expect(getDisplayedText(answers[0])).toContain('<!channel> @everyone');
  }
});
