import assert from 'node:assert/strict';
import { messageSchema as discordMessageSchema, interactionSchema } from '../../adapters/discord/payloads.ts';
import { renderContent as renderDiscord } from '../../adapters/discord/render.ts';
import { translateMessage as translateDiscord, translateInteraction } from '../../adapters/discord/translator.ts';
import {
  messageSchema as oneBotSchema,
  translateMessage as translateOneBot,
} from '../../adapters/onebot/translator.ts';
import { frameSchema } from '../../adapters/qq/payloads.ts';
import { QqTranslator } from '../../adapters/qq/translator.ts';
import { payloadSchema } from '../../adapters/slack/payloads.ts';
import { escapeForStream, renderContent as renderSlack } from '../../adapters/slack/render.ts';
import { SlackTranslator } from '../../adapters/slack/translator.ts';
import { updateSchema } from '../../adapters/telegram/payloads.ts';
import { renderContent as renderTelegram } from '../../adapters/telegram/render.ts';
import { TelegramTranslator } from '../../adapters/telegram/translator.ts';
import { escapeActiveMarkup } from '../../adapters/wechat/render.ts';
import { callbackSchema, translateCallback } from '../../adapters/wechat/translator.ts';
import { parseXml } from '../../adapters/wechat/xml.ts';
import { MESSAGE_TYPE } from '../../adapters/wechaty/sdk.ts';
import { translateMessage as translateWechaty } from '../../adapters/wechaty/translator.ts';
import { splitCommand } from '../../core/commands/syntax.ts';
import { parseSetting } from '../../core/config/stored-settings.ts';
import { findTemplateProblem } from '../../core/config/template.ts';
import { parseMemberCsv } from '../../core/operations/member-csv.ts';
import { renderPlain } from '../../core/text/markdown/render.ts';

export interface Target {
  /** Pieces of the target's syntax. Inputs are concatenations and repetitions of them. */
  tokens: string[];
  /** The input length at which the scaling check runs. It is compared with a tenth of that length. */
  length: number;
  /** Only the operator supplies the input, so it may block the event loop for a time that is linear in its length. */
  isOperatorInput?: boolean;
  /** Embeds `text` in the input, and must not throw. The crash check also mutates the fields of a JSON payload. */
  buildInput?(text: string): unknown;
  run(input): unknown;
}

const COMMON_TOKENS = [' ', '\n', 'a', '1', '中', '\u0301', '\ud83d', '\0', '/', '@', '"', '\\'];
const createTokens = (syntax: string, ...others: string[]) => [...COMMON_TOKENS, ...syntax.split(' '), ...others];

// biome-ignore format: one line per kind of syntax
const MARKDOWN_TOKENS = createTokens(
  '* ** _ ~~ ` ``` [ ] ]( ) ![ < > # - + . | & &amp; : https://a.test/ [a](https://a.test) @name 😀',
  '\n\n', '\t', '- ', '> ', '1. ', '*a* ', '`a` ', '```\n', '|a|\n|-|\n', '|a|\n',
);

function createRenderTarget(render, maxLength: number): Target {
  return {
    tokens: MARKDOWN_TOKENS,
    length: 15_000,
    async run(text) {
      for (const part of await render({ text, format: 'markdown' })) {
        const partText = part.text ?? part;
        assert(partText.length <= maxLength, `a part has ${partText.length} characters`);
        assert(partText.isWellFormed(), 'a part has a lone surrogate');
      }
    },
  };
}

/** Both lengths exceed one part, since a reply that fits in one part skips the search for a boundary. */
const createMarkupTarget = (render, maxLength: number): Target => ({
  ...createRenderTarget(render, maxLength),
  length: 40_000,
  buildInput: (text) => (text.match(/.{1,10000}/gs) ?? []).join('\n\n'),
});

/** About the longest reply that the default `agent.max_output_tokens` admits, in lines that the parser accepts. */
const createLargeReplyTarget = (render): Target => ({
  tokens: [
    ' ',
    '\n',
    'a',
    '中',
    '\u0301',
    '*',
    '[',
    '*a* ',
    '- a\n',
    '> a\n',
    '|a|\n|-|\n',
    '```\n',
    '[a](https://a.test)',
  ],
  length: 260_000,
  run: (text) => render({ text: text.replace(/.{4000}/g, '$&\n'), format: 'markdown' }),
});

/** A payload that fails `schema` is ignored, as it is by the adapter. */
function createPayloadTarget(syntax: string, schema, buildInput, translate): Target {
  schema.parse(buildInput('a'));
  return {
    tokens: createTokens(syntax),
    length: 40_000,
    buildInput,
    run(input) {
      const payload = schema.safeParse(input).data;
      return payload && translate(payload);
    },
  };
}

/** Makes the headings of a CSV row distinct. */
const numberFields = (row: string) => row.replaceAll(',', (_comma, offset) => `${offset},`);

const createTextTarget = (tokens: string[], run): Target => ({ tokens, length: 40_000, run });

const clock = { now: () => 0, after: () => () => {} };
const telegram = new TelegramTranslator({ id: 9, username: 'foyer_bot' });
const qq = new QqTranslator({ clock, log: { warn() {} } });
const slack = new SlackTranslator(
  { team: 'T1', botId: 'U9', botName: 'foyer' },
  {
    clock,
    api: {},
    directory: {
      getPerson: async (id) => ({ kind: 'person', id: `slack:T1:${id}`, name: 'Ana' }),
      getConversation: async () => ({ shared: false }),
    },
  },
);
const ONEBOT_FIELDS = { message_type: 'private', message_id: 1, time: 1, self_id: 20_009, user_id: 20_001 };
const translateOneBotMessage = (message) =>
  translateOneBot(message, { client: { call: async () => undefined }, botName: 'foyer', getSentChatId() {} });
const createContact = (id: string) => ({ id, name: () => id, type: () => 1 });
const createWechatyMessage = (text: string) => ({
  id: '1',
  payload: { mentionIdList: ['bot', 'ana'] },
  text: () => text,
  type: () => MESSAGE_TYPE.text,
  self: () => false,
  date: () => new Date(0),
  talker: () => createContact('bo'),
  room: () => ({ id: 'room', alias: async () => '' }),
  mentionList: async () => ['bot', 'ana'].map(createContact),
});
const wechatyIdMapper = new Proxy({}, { get: () => String });

export const TARGETS: Record<string, Target> = {
  'render-telegram': createRenderTarget(renderTelegram, 4096),
  'render-discord': createMarkupTarget(renderDiscord, 2000),
  'render-slack': createMarkupTarget(renderSlack, 3000),
  'render-plain': createRenderTarget((content) => renderPlain(content, { max: 2048, unit: 'bytes' }), 2048),
  'large-discord': createLargeReplyTarget(renderDiscord),
  'large-unsplit': createLargeReplyTarget((content) => renderPlain(content, { max: Infinity, unit: 'utf16' })),
  'escape-slack-stream': createTextTarget(createTokens('. < & a.'), escapeForStream),
  'escape-wechat': createTextTarget(createTokens('< <a _wc_ <_wc_ weixin: //'), escapeActiveMarkup),
  command: createTextTarget(createTokens('/set = _'), splitCommand),
  'command-setting': createTextTarget(createTokens(", [ ] { = ' ."), (text) => parseSetting('system_prompt', text)),
  'command-template': createTextTarget(createTokens('{{ }} { identity.language'), findTemplateProblem),
  'wechat-xml': createTextTarget(
    createTokens('< > <a> </a> <a/> <xml> <![CDATA[ ]]> <!-- <? <a = <__proto__>'),
    parseXml,
  ),
  csv: {
    tokens: createTokens(', ; | telegram:1,member', '\t', '\r', 'user_id,role\n'),
    length: 5000,
    isOperatorInput: true,
    run: (text) => [
      parseMemberCsv(`user_id,role\n${text}`, 'acme'),
      parseMemberCsv(`user_id,role,${numberFields(text)}\ntelegram:1,member,${text}`, 'acme'),
    ],
  },
  'payload-telegram': createPayloadTarget(
    '@foyer_bot /start /a@',
    updateSchema,
    (text) => ({
      message: {
        message_id: 1,
        date: 1,
        chat: { id: -1, type: 'group' },
        from: { id: 1, first_name: text },
        text,
        entities: [{ type: 'text_mention', offset: 1, length: 2, user: { id: 2 } }],
        reply_to_message: { message_id: 2, poll: { question: text, options: [{ text }] } },
      },
    }),
    ({ message }) => message && telegram.translateMessage(message),
  ),
  'payload-discord': createPayloadTarget(
    '<@ <@9> <@2> > <: <a: :',
    discordMessageSchema,
    (content) => ({
      id: '1',
      channel_id: '1',
      author: { id: '1' },
      content,
      mentions: [{ id: '2', username: 'ana' }],
      attachments: [{ id: '1', url: content, content_type: content }],
      referenced_message: { author: { id: '2' }, content },
    }),
    (message) => translateDiscord(message, { id: '1', direct: true, places: [] }, { userId: '9' }),
  ),
  'payload-discord-interaction': createPayloadTarget(
    '<@ <@2> >',
    interactionSchema,
    (value) => ({
      id: '1',
      application_id: '1',
      token: 'a',
      type: 2,
      channel: { id: '1', type: 1 },
      user: { id: '1' },
      data: { name: 'set', options: [{ value }] },
    }),
    translateInteraction,
  ),
  'payload-slack': createPayloadTarget(
    '< > | <@U9 <@U2> <@U2| &amp; @foyer <#C1|',
    payloadSchema,
    (text) => ({
      type: 'event_callback',
      event: { type: 'message', user: 'U1', channel: 'D1', ts: '1.1', text, attachments: [{ is_share: true, text }] },
    }),
    (payload) => slack.translate(payload),
  ),
  'payload-qq': createPayloadTarget(
    '<@ <@A> > <faceType=1,faceId=" ",ext=" ">',
    frameSchema,
    (content) => ({
      op: 0,
      t: 'C2C_MESSAGE_CREATE',
      d: {
        id: '1',
        author: { user_openid: 'A'.repeat(32) },
        content,
        mentions: [{ id: 'A' }],
        attachments: [{ url: '' }],
      },
    }),
    (frame) => qq.translate(frame),
  ),
  'payload-onebot-cq': createPayloadTarget(
    '[CQ: ] [ , = [CQ:at,qq=20002] [CQ:image,file= &#91; __proto__',
    oneBotSchema,
    (message) => ({ ...ONEBOT_FIELDS, message }),
    translateOneBotMessage,
  ),
  'payload-onebot-segments': createPayloadTarget(
    '.png',
    oneBotSchema,
    (text) => ({
      ...ONEBOT_FIELDS,
      message: [
        { type: 'text', data: { text } },
        { type: 'at', data: { qq: 20_002, name: text } },
        { type: 'image', data: { file: text, file_size: 1 } },
      ],
    }),
    translateOneBotMessage,
  ),
  'payload-wechat': createPayloadTarget(
    'https://mmbiz.qpic.cn/ %',
    callbackSchema,
    (text) => ({ ToUserName: 'a', FromUserName: 'b', CreateTime: '1', MsgType: 'image', MediaId: text, PicUrl: text }),
    translateCallback,
  ),
  'payload-wechaty': createTextTarget(createTokens('@bot @ana @all', '\u2005'), (text) =>
    translateWechaty(createWechatyMessage(text), createContact('bot'), wechatyIdMapper),
  ),
};
