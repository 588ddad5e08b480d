import { startDiscordChannel } from '../channels/discord.ts';
import { foyerHttp, foyerHttpStreaming } from '../channels/http.ts';
import { startOneBotChannel } from '../channels/onebot.ts';
import { startQqChannel } from '../channels/qq.ts';
import { startSlackChannel } from '../channels/slack.ts';
import { startTelegramChannel } from '../channels/telegram.ts';
import { foyerWechat } from '../channels/wechat.ts';
import { foyerWechaty } from '../channels/wechaty.ts';
import { createMessageCostCase } from '../measure.ts';
import { createFoyerRow } from '../rows/foyer.ts';
import type { Suite } from '../suite.ts';

export const adaptersSuite: Suite = {
  name: 'adapters',
  description:
    'The baseline workload of the peers suite, through each adapter. "summaries" is Telegram with long chats summarised.',
  cases: [
    createFoyerRow('foyer-telegram', startTelegramChannel),
    {
      ...createFoyerRow('foyer-summaries', startTelegramChannel, { agent: { summarize: true } }),
      minHistoryMessages: 0,
    },
    createFoyerRow('foyer-discord', startDiscordChannel),
    createFoyerRow('foyer-slack', startSlackChannel),
    createFoyerRow('foyer-qq', startQqChannel),
    createFoyerRow('foyer-onebot', startOneBotChannel),
    foyerWechat,
    foyerWechaty,
    foyerHttp,
    foyerHttpStreaming,
  ].map((row) => ({ ...createMessageCostCase(row), runs: 1 })),
  targets: [],
};
