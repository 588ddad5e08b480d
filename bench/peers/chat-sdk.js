// Vercel's Chat SDK with the AI SDK. History is the SDK's own, in memory.
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { createMemoryState } from '@chat-adapter/state-memory';
import { createTelegramAdapter } from '@chat-adapter/telegram';
import { generateText, streamText } from 'ai';
import { Chat } from 'chat';
import { toAiMessages } from 'chat/ai';

const { apiUrl, token, modelUrl, historyMessages, streaming, markdown } = JSON.parse(process.argv[2]);
const model = createOpenAICompatible({ name: 'local', baseURL: modelUrl, includeUsage: true })('m1');

const bot = new Chat({
  userName: 'foyer_bot',
  // Drafts, as Foyer streams in a direct chat.
  adapters: { telegram: createTelegramAdapter({ apiUrl, botToken: token, mode: 'polling', nativeStreaming: true }) },
  state: createMemoryState(),
  // By default, a message that comes while the last one's handler is finishing is dropped.
  concurrency: 'queue',
  logger: 'warn',
});

bot.onDirectMessage(async (thread) => {
  const { messages } = await thread.adapter.fetchMessages(thread.id, { limit: historyMessages + 1 });
  const call = { model, system: 'You are a helpful assistant.', messages: await toAiMessages(messages) };
  if (streaming) return void (await thread.post(streamText(call).fullStream));
  // For one send, an unstreamed call is the usual way and much the cheaper.
  const { text } = await generateText(call);
  await thread.post(markdown ? { markdown: text } : text);
});

process.on('SIGTERM', () => process.exit());
await bot.initialize();
