// Koishi without its console, loader or database. It has no model client or history, so these are a plugin's.
import { createRequire } from 'node:module';
import { ReplyReader } from './reply-reader.js';

// Koishi's own launcher loads it as CommonJS too.
const require = createRequire(import.meta.url);
const { Context, h } = require('koishi');
const { HTTP } = require('@koishijs/plugin-http');
const { TelegramBot } = require('@satorijs/adapter-telegram');

const { apiUrl, token, modelUrl, historyMessages } = JSON.parse(process.argv[2]);
const system = { role: 'system', content: 'You are a helpful assistant.' };
const histories = new Map();

function installAssistant(context) {
  context.middleware(async (session) => {
    const messages = [...(histories.get(session.cid) ?? []), { role: 'user', content: session.content }];
    const body = { model: 'm1', stream: true, messages: [system, ...messages] };
    const stream = await context.http.post(`${modelUrl}/chat/completions`, body, { responseType: 'stream' });
    const [reader, decoder] = [new ReplyReader(), new TextDecoder()];
    for await (const bytes of stream) reader.read(decoder.decode(bytes, { stream: true }));
    histories.set(session.cid, [...messages, { role: 'assistant', content: reader.text }].slice(-historyMessages));
    return h.text(reader.text);
  });
}

// The loopback server has no profile photos. This spares Koishi one call at start-up.
TelegramBot.prototype.setAvatarUrl = async () => {};

const app = new Context();
app.plugin(HTTP);
app.plugin(TelegramBot, { protocol: 'polling', token, endpoint: apiUrl, slash: false });
app.plugin({ inject: ['http'], apply: installAssistant });
process.on('SIGTERM', () => process.exit());
await app.start();
