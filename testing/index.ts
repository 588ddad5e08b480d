/** `foyer/testing`. It needs no test runner of its own, no network and no key. */
export { checkIsolation, type IsolationReport } from '../app/isolation/check.ts';
export type { IsolationOptions } from '../app/isolation/options.ts';
export type { ToolProbe, Victim } from '../app/isolation/surfaces/tools.ts';
export type {
  DrivenBot,
  DrivenPlatform,
  Driver,
  Lack,
  Posted,
  Spoken,
  Utterance,
  Where,
} from './adapter-contract/driver.ts';
export { adapterContract } from './adapter-contract/suite.ts';
export { DiscordServer } from './discord/server.ts';
export { eventually } from './eventually.ts';
export { ManualClock } from './manual-clock.ts';
export { type Answer, ModelServer, type ScriptedAnswer, type SeenRequest } from './model/server.ts';
export { OneBotServer } from './onebot/server.ts';
export { QqServer } from './qq/server.ts';
export { type Loopback, listenOnLoopback } from './shared/loopback.ts';
export { SlackServer } from './slack/server.ts';
export { TelegramServer } from './telegram/server.ts';
export { TestBot, type TestBotOptions, type TestGroup, type TestUser } from './test-bot.ts';
export { WechatServer } from './wechat/server.ts';
