import type { SlackApp, StoredFile } from './app.ts';
import { getHistoryPage, getRepliesPage } from './history.ts';
import { checkContent, checkMarkdown } from './limits.ts';
import { type Json, notifiesUsers, type Params, type SentMessage, SlackErrorResponse } from './wire.ts';

export type Methods = Record<string, (params: Params) => Json>;

/** The Web API methods that Foyer calls. `origin` is the server's own. */
export function createMethods(app: SlackApp, origin: string): Methods {
  const { enterprise } = app.options;

  function getConversation(id = ''): Json {
    const overrides = app.channels.get(id);
    if (overrides === null || !/^[CDG]/.test(id)) throw new SlackErrorResponse('channel_not_found');
    return id.startsWith('D') ? { id, is_im: true } : { id, is_member: true, is_ext_shared: false, ...overrides };
  }

  function getUser(id = ''): Json {
    const overrides = app.users.get(id);
    if (overrides === null || !/^[UW]/.test(id)) throw new SlackErrorResponse('user_not_found');
    const name = id.slice(2).toLowerCase();
    const grid = enterprise && {
      enterprise_user: { id, enterprise_id: enterprise, teams: app.team ? [app.team] : [] },
    };
    return { id, team_id: app.team ?? enterprise, name, profile: { display_name: name }, ...grid, ...overrides };
  }

  function updateMessage(message: SentMessage, changes: Partial<SentMessage>, { link_names }: Params): Json {
    Object.assign(message, changes);
    message.pinged ||= notifiesUsers(message, link_names === 'true');
    app.onMessage?.(message);
    return { channel: message.channel, ts: message.ts };
  }

  function postMessage(params: Params, content: Pick<SentMessage, 'text' | 'blocks'> & Partial<SentMessage>): Json {
    const { channel = '', thread_ts: thread } = params;
    if (getConversation(channel).is_member === false) throw new SlackErrorResponse('not_in_channel');
    const message = { channel, ts: app.nextTs(), thread, markup: hasMarkup(content), pinged: false, ...content };
    app.messagesIn(channel).push(message);
    if (thread && !message.onlyFor) app.statuses.delete(thread);
    return updateMessage(message, {}, params);
  }

  function findMessage({ channel = '', ts }: Params, streaming: boolean): SentMessage {
    const message = app.messagesIn(channel).findLast((candidate) => candidate.ts === ts && !candidate.onlyFor);
    if (!message) throw new SlackErrorResponse('message_not_found');
    if (Boolean(message.streaming) === streaming) return message;
    throw new SlackErrorResponse(streaming ? 'message_not_in_streaming_state' : 'streaming_state_conflict');
  }

  function appendStream(params: Params): Json {
    const message = findMessage(params, true);
    return updateMessage(message, { text: message.text + checkMarkdown(params.markdown_text) }, params);
  }

  function getFile(id = ''): StoredFile {
    const stored = app.files.get(id);
    if (!stored) throw new SlackErrorResponse('file_not_found');
    return stored;
  }

  return {
    'auth.test': () => ({
      user: 'foyer',
      user_id: app.botId,
      bot_id: 'B0BOT',
      team_id: app.team ?? enterprise,
      enterprise_id: enterprise,
      is_enterprise_install: app.team === null,
    }),
    'apps.connections.open': () => ({ url: `${origin.replace('http', 'ws')}/link/${app.appToken}` }),
    'users.info': (params) => ({
      user: { ...getUser(params.user), ...(!params.include_locale && { locale: undefined }) },
    }),
    'users.conversations'({ limit }) {
      const ids = new Set([...app.said.values()].map(({ channel }) => String(channel)));
      const channels = [...ids].filter((id) => app.channels.get(id) !== null).map(getConversation);
      return { channels: channels.filter(({ is_member }) => is_member !== false).slice(0, Number(limit ?? 100)) };
    },
    'conversations.info': (params) => ({ channel: getConversation(params.channel) }),
    'conversations.open': (params) => ({ channel: { id: app.directChat(String(getUser(params.users).id)) } }),
    'conversations.history': (params) =>
      getHistoryPage(app, { ...params, channel: String(getConversation(params.channel).id) }),
    'conversations.replies': (params) => getRepliesPage(app, params),
    'assistant.threads.setStatus'({ channel_id, thread_ts, status }) {
      getConversation(channel_id);
      if (!thread_ts) throw new SlackErrorResponse('invalid_thread_ts');
      if (status) app.statuses.set(thread_ts, status);
      else app.statuses.delete(thread_ts);
      return {};
    },

    'chat.postMessage'(params) {
      const content = checkContent(params);
      return postMessage(params, { ...content, markup: hasMarkup(content, params.mrkdwn !== 'false') });
    },
    'chat.postEphemeral': (params) =>
      postMessage(params, { ...checkContent(params), onlyFor: String(getUser(params.user).id) }),
    'chat.update'(params) {
      const content = checkContent(params);
      if (Buffer.byteLength(content.text) > 4000) throw new SlackErrorResponse('msg_too_long');
      return updateMessage(findMessage(params, false), { ...content, markup: hasMarkup(content) }, params);
    },
    'chat.delete'(params) {
      const messages = app.messagesIn(params.channel ?? '');
      messages.splice(messages.indexOf(findMessage(params, false)), 1);
      return {};
    },
    'chat.startStream'(params) {
      if (!params.thread_ts) throw new SlackErrorResponse('invalid_thread_ts');
      if (!params.channel?.startsWith('D')) {
        if (!params.recipient_user_id) throw new SlackErrorResponse('missing_recipient_user_id');
        if (!params.recipient_team_id) throw new SlackErrorResponse('missing_recipient_team_id');
      }
      return postMessage(params, { text: checkMarkdown(params.markdown_text), blocks: [], streaming: true });
    },
    'chat.appendStream': appendStream,
    'chat.stopStream'(params) {
      appendStream(params);
      return updateMessage(findMessage(params, true), { streaming: false }, params);
    },

    'files.info'({ file: id }) {
      const { name, mimetype, content, url = `${origin}/files/${id}` } = getFile(id);
      return { file: { id, name, mimetype, size: content.length, url_private: url } };
    },
    'files.getUploadURLExternal'({ filename, length }) {
      if (!filename || !(Number(length) > 0)) throw new SlackErrorResponse('invalid_arguments');
      const id = `F${app.files.size}UP`;
      app.files.set(id, { name: filename, mimetype: 'text/plain', content: Buffer.alloc(0) });
      return { file_id: id, upload_url: `${origin}/upload/${app.botToken}/${id}` };
    },
    'files.completeUploadExternal'({ files = '[]', channel_id }) {
      for (const { id } of JSON.parse(files)) getFile(id).channel = String(getConversation(channel_id).id);
      return {};
    },
  };
}

function hasMarkup({ blocks }: Pick<SentMessage, 'blocks'>, inText = true): boolean {
  return blocks.length > 0 ? blocks.some((block) => block.text?.type === 'mrkdwn') : inText;
}
