import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FILE_ORIGIN_PATTERN } from '../../../adapters/slack/files.ts';
import { escapeForStream } from '../../../adapters/slack/render.ts';
import { BodyTooLargeError } from '../../../core/common/bounded-body.ts';
import { listenOnLoopback } from '../../../testing/shared/loopback.ts';
import { registerCleanup } from '../../helpers/fixtures.ts';
import { getDownloadTimeoutError } from '../shared/mock-timeout.ts';
import { ANA, ANA_DM, DEV, setUp } from './setup.ts';

const userId = 'slack:T0HOME:U0ANA';
const direct = { chatId: ANA_DM, direct: true, userId };
const inThread = { chatId: DEV, threadId: '1.1', replyTo: '1.2', direct: false, userId };

async function advanceUntil(clock, stepMs, condition) {
  await expect.poll(() => condition() || clock.advance(stepMs)).toBe(true);
}

describe('the assistant status', () => {
  test('it is shown in the thread, and cleared by a reply that edits its preview', async () => {
    const { app, adapter, send } = await setUp();
    const replaces = await adapter.preview.update(inThread, 'a', { key: 'k' });
    await adapter.typing.show(inThread);
    await expect.poll(() => app.statuses.get('1.1')).toBe('is thinking…');
    await send(inThread, 'done', { replaces });
    await expect.poll(() => app.statuses.size).toBe(0);
  });

  test('a status call that hangs does not delay the reply', async () => {
    const { app, adapter, send } = await setUp();
    app.fail('assistant.threads.setStatus', 'hang');
    await adapter.typing.show(inThread);
    await send(inThread, 'done');
    expect(app.textsIn(DEV)).toEqual(['done']);
  });

  test('outside a thread, no status is set', async () => {
    const { app, adapter, send } = await setUp();
    await adapter.typing.show(direct);
    await send(direct, 'done');
    expect(app.calls.map(({ method }) => method)).toEqual(['chat.postMessage']);
  });
});

describe('messages', () => {
  test('plain text can be copied: it has no markup and no invisible characters', async () => {
    const { app, adapter, send } = await setUp();
    const text = '/foyer assign slack:T0A:U0B member my_space_ *a* `b` <!channel> @here';
    await send(inThread, text, { format: 'plain' });
    await send(adapter.privately(inThread), text, { format: 'plain' });
    await send(inThread, text, { format: 'plain', buttons: [{ label: 'Yes', command: '/confirm a' }] });
    expect(app.textsIn(DEV)).toEqual([text, text, text]);
    expect(app.messagesIn(DEV).filter(({ markup, pinged }) => markup || pinged)).toEqual([]);
  });

  test.each(['markdown', 'plain'])('a reminder in %s mentions its owner once, and nobody else', async (format) => {
    const { app, send } = await setUp();
    await send({ ...inThread, mention: { userId, name: 'Ana' } }, `<!here> <@U0BEN> ${'가'.repeat(2000)}`, { format });
    const messages = app.messagesIn(DEV);
    expect(messages.map(({ text }) => text.match(/<[@!][^>]*>/g))).toEqual([['<@U0ANA>'], null]);
    expect(messages.map(({ pinged }) => pinged)).toEqual([true, false]);
  });

  test('links are not unfurled', async () => {
    const { app, send } = await setUp();
    await send(direct, 'https://a.test/secret');
    expect(app.callsTo('chat.postMessage')).toMatchObject([{ unfurl_links: 'false', unfurl_media: 'false' }]);
  });

  test.each([
    [{ retryAfter: 7 }, { kind: 'rate-limited', retryAfterMs: 7000 }],
    [{ error: 'is_archived' }, { kind: 'refused' }],
    [{ error: 'internal_error' }, undefined],
    [{ error: 'token_revoked' }, undefined],
    [{ status: 502 }, undefined],
    ['lose-answer', undefined],
  ] as const)('%j is reported as %j, and the SDK does not retry', async (failure, expected) => {
    const { app, send } = await setUp();
    app.fail('chat.postMessage', failure);
    const error = await send(direct, 'secret words').catch((thrown) => thrown);
    expect(error.failure).toEqual(expected);
    expect(error.message + JSON.stringify(error)).not.toMatch(/secret words|xoxb/);
    expect(app.calls).toHaveLength(1);
  });

  test('a private answer never becomes public', async () => {
    const { app, adapter, send } = await setUp();
    const preview = await adapter.preview.update(inThread, 'public', { key: 'k' });
    app.fail('chat.postEphemeral', { error: 'user_not_in_channel' });
    const attempt = send(adapter.privately(inThread), 'private', { replaces: preview });
    await expect(attempt).rejects.toMatchObject({ failure: { kind: 'refused' } });
    expect(app.textsIn(DEV)).toEqual(['public']);
  });
});

describe('previews', () => {
  async function setUpFixture(target = inThread, options = {}) {
    const fixture = await setUp({ options });
    let handle: string | undefined;
    async function updatePreview(text, through = fixture.adapter) {
      fixture.clock.advance(3000);
      handle = await through.preview.update(target, text, { key: 'k', handle });
    }
    const finish = (text, rest = {}) => fixture.send(target, text, { replaces: handle, ...rest } as never);
    return {
      ...fixture,
      updatePreview,
      finish,
      listCalledMethods: () => fixture.app.calls.map(({ method }) => method.slice(5)),
    };
  }

  test("a stream grows by deltas, names the reader's own team, and ends as the finished reply", async () => {
    const { app, updatePreview, finish, listCalledMethods } = await setUpFixture({
      ...inThread,
      userId: 'slack:T0PARTNER:U0EXT',
    });
    await updatePreview('**He');
    await updatePreview('**Hello** wor');
    expect(app.messagesIn(DEV)).toMatchObject([{ text: '**Hello** wor', streaming: true, thread: '1.1' }]);
    await finish('**Hello** world');
    expect(app.messagesIn(DEV)).toMatchObject([{ text: '*Hello* world', streaming: false }]);
    expect(listCalledMethods()).toEqual(['startStream', 'appendStream', 'stopStream', 'update']);
    expect(app.calls[0].params).toMatchObject({ recipient_user_id: 'U0EXT', recipient_team_id: 'T0PARTNER' });
  });

  test('no way of cutting a reply into chunks makes a mention, a link or half a character', () => {
    const piece = fc.constantFrom('<', '!channel', '@', 'here', '>', '&', '😀', '/', 'a', '.', ' ', '𝒳');
    return fc.assert(
      fc.property(fc.array(piece, { maxLength: 20 }), (pieces) => {
        const text = pieces.join('');
        for (let end = 0; end <= text.length; end++) {
          const sent = escapeForStream(text.slice(0, end));
          expect(escapeForStream(text).slice(0, sent.length)).toBe(sent);
          expect(sent).toBe(sent.toWellFormed());
          expect(sent).not.toMatch(/<|@\w|\w\.\w|\/\//);
        }
      }),
      { seed: 23, numRuns: 200 },
    );
  });

  test('where Slack refuses a stream, a message is edited, and streams are not tried again at once', async () => {
    const { app, adapter, updatePreview, finish, listCalledMethods } = await setUpFixture(direct);
    await updatePreview('one');
    await updatePreview('one two');
    await finish('one two three');
    expect(app.textsIn(ANA_DM)).toEqual(['one two three']);
    await adapter.preview.update(direct, 'next', { key: 'other' });
    expect(listCalledMethods()).toEqual(['startStream', 'postMessage', 'update', 'update', 'postMessage']);
  });

  test('a preview falls back to edits when its stream expires or its text restarts', async () => {
    const expiring = await setUpFixture();
    await expiring.updatePreview('one');
    expiring.app.messagesIn(DEV)[0].streaming = false;
    await expiring.updatePreview('one two');
    const restarting = await setUpFixture();
    await restarting.updatePreview('let me look');
    await restarting.updatePreview('found it');
    expect(expiring.app.textsIn(DEV)).toEqual(['one two']);
    expect(restarting.app.textsIn(DEV)).toEqual(['found it']);
  });

  test('a stream that an earlier run left is replaced', async () => {
    const { app, updatePreview, finish, create } = await setUpFixture();
    await updatePreview('first attempt');
    await finish('second attempt', { through: await create() });
    expect(app.messagesIn(DEV)).toMatchObject([{ text: 'second attempt', streaming: false }]);
  });

  test('a notice replaces a stream, and a late update does not overwrite it', async () => {
    const { app, updatePreview, finish } = await setUpFixture();
    await updatePreview('a long');
    await finish('Stopped.', { format: 'plain' });
    await updatePreview('a long story');
    expect(app.textsIn(DEV)).toEqual(['Stopped.']);
    expect(app.messagesIn(DEV)).toMatchObject([{ streaming: false, markup: false }]);
  });

  test('a preview that cannot be edited is replaced by a new message', async () => {
    const { app, updatePreview, finish } = await setUpFixture();
    await updatePreview('half');
    app.fail('chat.update', { error: 'edit_window_closed' });
    await finish('whole');
    await expect.poll(() => app.textsIn(DEV)).toEqual(['whole']);
  });

  test('a Korean reply of 2,000 characters replaces its stream without a deletion', async () => {
    const { app, updatePreview, finish, listCalledMethods } = await setUpFixture();
    const text = '가'.repeat(2000);
    await updatePreview(text.slice(0, 1500));
    await finish(text);
    expect(app.textsIn(DEV).join('')).toBe(text);
    expect(listCalledMethods()).toEqual(['startStream', 'stopStream', 'update', 'postMessage']);
  });

  test.each(['chat.stopStream', 'chat.update'])('a 429 on %s does not delay the finished reply', async (method) => {
    const { app, clock, updatePreview, finish } = await setUpFixture();
    await updatePreview('half');
    app.fail(method, { retryAfter: 30 });
    await finish('whole');
    expect(app.textsIn(DEV)).toContain('whole');
    await advanceUntil(clock, 30_000, () => app.textsIn(DEV).length === 1);
    expect(app.textsIn(DEV)).toEqual(['whole']);
  });

  test('a preview update that hangs does not delay the finished reply', async () => {
    const { app, clock, updatePreview, finish } = await setUpFixture();
    await updatePreview('a');
    const hasHung = app.fail('chat.appendStream', 'hang');
    updatePreview('a b').catch(() => {});
    await expect.poll(hasHung).toBe(true);
    const reply = finish('a b c');
    await advanceUntil(clock, 500, () => app.textsIn(DEV).join() === 'a b c');
    await reply;
  });

  test('a preview that is still streaming can be removed', async () => {
    const { app, adapter } = await setUp();
    await adapter.preview.remove(inThread, await adapter.preview.update(inThread, 'a', { key: 'k' }));
    expect(app.messagesIn(DEV)).toEqual([]);
  });

  test('a 429 on an append neither blocks the preview nor drops text', async () => {
    const { app, updatePreview, listCalledMethods } = await setUpFixture();
    await updatePreview('a');
    app.fail('chat.appendStream', { retryAfter: 5 });
    for (const text of ['a b', 'a b c', 'a b c d']) await updatePreview(text);
    expect(app.textsIn(DEV)).toEqual(['a b c d']);
    expect(listCalledMethods()).toEqual(['startStream', 'appendStream', 'appendStream']);
  });

  test('a stream refused in one channel leaves another channel streaming', async () => {
    const { app, adapter } = await setUp();
    app.fail('chat.startStream', { error: 'restricted_action' });
    const showPreview = (chatId) => adapter.preview.update({ ...inThread, chatId }, 'a', { key: chatId });
    expect(await showPreview('C1')).toMatch(/^edit:/);
    expect(await showPreview('C2')).toMatch(/^stream:/);
  });

  test("sixty replies in a minute stay within Slack's shared rates, and all arrive", async () => {
    const { app, adapter, clock, send } = await setUp({ options: { rateLimits: true } });
    for (let n = 0; n < 60; n++) {
      const target = { ...inThread, chatId: `C${n}` };
      let handle: string | undefined;
      for (const text of ['a', 'ab', 'abc', 'abcd']) {
        handle = await adapter.preview.update(target, text, { key: `${n}`, handle });
        clock.advance(240);
      }
      await send(target, 'done', { replaces: handle } as never);
      expect(app.textsIn(target.chatId)).toEqual(['done']);
    }
    expect(app.callsTo('chat.startStream')).toHaveLength(20);
  });
});

describe('files', () => {
  async function setUpFixture(file = {}) {
    const fixture = await setUp();
    fixture.app.files.set('F1', { name: 'a.txt', mimetype: 'text/plain', content: Buffer.from('hello'), ...file });
    const download = (maxBytes = 100) =>
      fixture.adapter.download({ kind: 'document', ref: 'F1' }, maxBytes, new AbortController().signal);
    return { ...fixture, download };
  }

  test('a file is downloaded, up to the limit', async () => {
    const { download } = await setUpFixture();
    expect(String(await download())).toBe('hello');
    await expect(download(4)).rejects.toBeInstanceOf(BodyTooLargeError);
  });

  test('a file on another origin is not fetched, so the token is sent only to Slack', async () => {
    let requests = 0;
    const elsewhere = await registerCleanup(
      listenOnLoopback((_request, response) => void response.end(String(++requests))),
    );
    await expect((await setUpFixture({ url: `${elsewhere.url}/a.txt` })).download()).rejects.toThrow(
      'not stored at Slack',
    );
    expect(requests).toBe(0);
  });

  test('a redirect within Slack is followed', async () => {
    const { app, download } = await setUpFixture({ redirectUrl: '/files/F2' });
    app.files.set('F2', { name: 'a.txt', mimetype: 'text/plain', content: Buffer.from('moved') });
    expect(String(await download())).toBe('moved');
  });

  test('a redirect to another origin is not followed', async () => {
    let requestCount = 0;
    const elsewhere = await registerCleanup(
      listenOnLoopback((_request, response) => void response.end(String(++requestCount))),
    );
    await expect((await setUpFixture({ redirectUrl: elsewhere.url })).download()).rejects.toThrow('HTTP 302');
    expect(requestCount).toBe(0);
  });

  test('a redirect loop ends', async () => {
    await expect((await setUpFixture({ redirectUrl: '/files/F1' })).download()).rejects.toThrow('HTTP 302');
  });

  test.each([
    ['https://files-origin.slack.com', true],
    ['https://files.slack-gov.com', true],
    ['http://files.slack.com', false],
    ['https://files.slack.com.example.test', false],
  ])('the file origin %s is allowed: %s', (origin, expected) => {
    expect(FILE_ORIGIN_PATTERN.test(origin)).toBe(expected);
  });

  test('a sign-in page is not returned as the file', async () => {
    const { app, server, download } = await setUpFixture();
    app.files.get('F1').url = new URL('/files/none', server.url).href;
    await expect(download()).rejects.toThrow('files:read');
  });

  test('a download that hangs times out', async () => {
    const { app, server, download } = await setUpFixture();
    app.files.get('F1').url = `${server.url}slow.file`;
    const error = await getDownloadTimeoutError(() => download(), app.fail('slow.file', 'hang'));
    expect(error.message).toContain('no answer within 120 s');
  });

  test('a file asked for in a channel goes to the direct chat', async () => {
    const { app, adapter } = await setUp();
    const file = { name: 'me.json', mimeType: 'application/json', content: '{"이름":1}' };
    await adapter.sendFile(adapter.privately(inThread), file, { key: 'k', index: 0 });
    expect([...app.files.values()]).toMatchObject([{ channel: ANA_DM, content: Buffer.from(file.content) }]);
    expect(app.messagesIn(DEV)).toMatchObject([{ onlyFor: ANA }]);
  });
});
