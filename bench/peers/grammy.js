// A minimal bot: one streamed model call for each message. Given a database, it keeps history there.
import { Agent, request } from 'node:http';
import { Bot } from 'grammy';
import { ReplyReader } from './reply-reader.js';

const { apiUrl, token, modelUrl, historyMessages, database } = JSON.parse(process.argv[2]);
const agent = new Agent({ keepAlive: true, maxFreeSockets: 1024 });

function requestCompletion(messages) {
  return new Promise((resolve, reject) => {
    const options = { method: 'POST', agent, headers: { 'content-type': 'application/json' } };
    const call = request(`${modelUrl}/chat/completions`, options, (response) => {
      const reader = new ReplyReader();
      response.setEncoding('utf8').on('data', (chunk) => reader.read(chunk));
      response.on('end', () => resolve(reader.text));
    });
    call.on('error', reject).end(JSON.stringify({ model: 'm1', stream: true, messages }));
  });
}

async function openHistory() {
  const db = new (await import('better-sqlite3')).default(database);
  db.exec(`pragma journal_mode = wal; pragma synchronous = normal;
    create table history (id integer primary key, chat integer, role text, content text);
    create index history_chat on history (chat, id)`);
  const selectRecent = db.prepare(
    `select role, content from history where chat = ? order by id desc limit ${historyMessages}`,
  );
  const add = db.prepare("insert into history (chat, role, content) values (?, 'user', ?), (?, 'assistant', ?)");
  return {
    list: (chat) => selectRecent.all(chat).reverse(),
    add: (chat, userText, reply) => add.run(chat, userText, chat, reply),
  };
}

const history = database && (await openHistory());

async function handleMessage(context) {
  const content = context.message.text;
  const reply = await requestCompletion([...(history?.list(context.chatId) ?? []), { role: 'user', content }]);
  history?.add(context.chatId, content, reply);
  await context.reply(reply);
}

const bot = new Bot(token, { client: { apiRoot: apiUrl } });
// Not awaited, or grammy would answer one user at a time.
bot.on('message:text', (context) => void handleMessage(context));
process.on('SIGTERM', () => process.exit());
await bot.start();
