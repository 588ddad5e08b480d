import type { ChildProcess } from 'node:child_process';
import type { ModelServer } from '../testing/model/server.ts';
import type { TempDeployment, Toml } from '../testing/temp-deployment.ts';

/** A mock platform, as used by the load generator. Users are numbered from 0. */
export interface Channel {
  /** The account's table in Foyer's config. A peer reads its API URL and token from it. */
  account: Toml;
  sendMessage(user: number, text: string): void;
  /** Called with each message from the bot, and again after each edit. */
  onText(listener: (user: number, text: string) => void): void;
  close(): Promise<void>;
}

/** The resources of one run of a row. All are disposed of after the run. */
export interface RunContext {
  deployment: TempDeployment;
  model: ModelServer;
  channel: Channel;
  /** To be passed to `node`, for profiling. */
  nodeOptions: string[];
  /** The URL of Foyer's HTTP gateway, once it has started. */
  gateway?: Promise<string>;
}

/** A bot under test and its platform. The files in `suites/` define the workloads. */
export interface Row {
  name: string;
  channel(): Promise<Channel>;
  /** Unmeasured setup, such as seeding the store. */
  prepare?(context: RunContext): Promise<void> | void;
  /** Starts the bot, which must exit on SIGTERM. */
  start(context: RunContext): ChildProcess;
  /** The minimum number of history messages in each model request. Defaults to `HISTORY_MESSAGES`. */
  minHistoryMessages?: number;
}
