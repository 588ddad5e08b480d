import assert from 'node:assert/strict';
import { createRange } from '../load.ts';
import { generateMarkdown } from '../measure.ts';
import {
  type Abuse,
  type AbuseContext,
  allocateUserIds,
  countMatches,
  createApiKey,
  postRequest,
  sendMessages,
  waitUntil,
} from './abuse.ts';
import { attachFile, createHtmlFile, createNoiseImage, generateChineseText } from './traffic.ts';

/** Posts `json` five times with a Guest key, and returns the number of rejections. */
async function postInvalidRequests(context: AbuseContext, path: string, json: string): Promise<number> {
  const [key, body] = [await createApiKey(context, 'default', 'guest'), Buffer.from(json)];
  return context.measure(async () => {
    for (const _ of createRange(5)) {
      const response = await postRequest(context, path, key, body);
      const text = await response.text();
      assert([400, 413].includes(response.status), `Expected 400 or 413, got ${response.status}: ${text}`);
    }
    return 5;
  });
}

/** Abuses whose size is that of a request, file, document or reply. */
export const INPUT_ABUSES: Abuse[] = [
  {
    name: 'request-elements',
    description: 'empty messages in each of five requests; rejections',
    sizes: { tenfold: 1000, limit: 6_000_000 },
    run: (context, size) =>
      postInvalidRequests(context, '/v1/chat/completions', `{"messages":[${'{},'.repeat(size)}{}]}`),
  },
  {
    name: 'request-depth',
    description: 'nested arrays in each of five requests; rejections',
    sizes: { tenfold: 50, limit: 500_000 },
    run: (context, size) =>
      postInvalidRequests(context, '/v1/chat', `{"message":${'['.repeat(size)}${']'.repeat(size)}}`),
  },
  {
    name: 'images',
    description: 'bytes in each of 20 images, sent at once; images that the model received',
    sizes: { tenfold: 2_000_000, limit: 19_000_000 },
    async run(context, size) {
      const options = attachFile(context.bot, await createNoiseImage(size), 'Describe this.');
      context.model.respond = ({ raw }) => (raw.includes('data:image/') ? 'Image received.' : 'No image.');
      const replies = await context.measure(() => sendMessages(context, allocateUserIds(20), '', options));
      return countMatches(replies, /^Image received/);
    },
  },
  {
    name: 'parser-queue',
    description: 'HTML files of 1 MB, sent at once, while each quiet message has a small one; files that were read',
    sizes: { tenfold: 4, limit: 16 },
    quiet: { intervalMs: 500, attachFiles: true },
    async run(context, size) {
      const options = attachFile(context.bot, createHtmlFile(1_000_000), 'Summarise this.');
      context.model.respond = ({ lastUserText }) => (lastUserText.includes('Paragraph') ? 'File read.' : 'No file.');
      const replies = await context.measure(() => sendMessages(context, allocateUserIds(size), '', options));
      return countMatches(replies, /^File read/);
    },
  },
  {
    name: 'document',
    description: 'Chinese characters in a document, while strangers send `/workspace switch`; characters indexed',
    sizes: { tenfold: 200_000, limit: 2_000_000 },
    async run(context, size) {
      const [key, body] = [await createApiKey(context, 'idle-0', 'owner'), Buffer.from(generateChineseText(size))];
      const path = `/v1/admin/knowledge.upload?workspace=idle-0&name=${size}.txt`;
      const response = await context.measure(async () => {
        let isUploading = true;
        const upload = postRequest(context, path, key, body).finally(() => {
          isUploading = false;
        });
        async function switchWorkspaces(): Promise<void> {
          while (isUploading) await sendMessages(context, allocateUserIds(1), '/workspace switch default');
        }
        return (await Promise.all([upload, switchWorkspaces()]))[0];
      });
      assert(response.ok, `The upload returned ${response.status}: ${await response.text()}`);
      return size * context.store.countRows(`documents where characters = ${size}`);
    },
  },
  {
    name: 'memories',
    description: 'strangers who each send `/remember` with 3,900 Chinese characters at once; memories stored',
    sizes: { tenfold: 10, limit: 100 },
    async run(context, size) {
      const buildText = (): string => `/remember ${generateChineseText(3900)}`;
      const replies = await context.measure(() => sendMessages(context, allocateUserIds(size), buildText));
      return countMatches(replies, /I will remember/);
    },
  },
  {
    name: 'long-reply',
    description: 'characters of Markdown in one reply; messages that it was split into',
    sizes: { tenfold: 15_000, limit: 400_000 },
    config: { agent: { max_output_tokens: 128_000 } },
    async run(context, size) {
      const [userId = 0] = allocateUserIds(1);
      const answer = { text: generateMarkdown(size), chunks: Math.ceil(size / 20) };
      context.model.respond = () => answer;
      context.bot.say(userId, 'Write it all out.');
      const isComplete = (): boolean => context.bot.textsIn(userId).some((text) => text.endsWith('Finished.'));
      if (!(await context.measure(() => waitUntil(context, isComplete)))) context.lostCount++;
      return context.bot.messagesIn(userId).length;
    },
  },
];
