import { once } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { ModelServer } from '../testing/model/server.ts';
import { TempDeployment } from '../testing/temp-deployment.ts';
import { registerCleanup } from './cleanup.ts';
import type { Row, RunContext } from './row.ts';

const RUN_TIMEOUT_MS = 1_200_000;
const STOP_TIMEOUT_MS = 30_000;

export interface RunningBot extends RunContext {
  pid: number;
  startedAt: number;
}

/** Starts a row's bot in a fresh process and directory, and removes both after `callback`. Throws if the bot exits early. */
export async function withRunningBot<T>(
  row: Row,
  nodeOptions: string[],
  callback: (bot: RunningBot) => Promise<T>,
): Promise<T> {
  const context: RunContext = {
    deployment: new TempDeployment(),
    model: await ModelServer.start(),
    channel: await row.channel(),
    nodeOptions,
  };
  const removeDeployment = registerCleanup(() => context.deployment.remove());
  context.model.recording = false;
  try {
    await row.prepare?.(context);
    const startedAt = performance.now();
    const child = row.start(context);
    const kill = registerCleanup(() => child.kill('SIGKILL'));
    let output = '';
    for (const stream of [child.stdout, child.stderr]) {
      stream?.on('data', (text) => {
        output = (output + text).slice(-4000);
      });
    }
    const exited = once(child, 'close');
    try {
      return await Promise.race([
        callback({ ...context, pid: Number(child.pid), startedAt }),
        exited.then(() => Promise.reject(new Error('The bot exited during the run'))),
        delay(RUN_TIMEOUT_MS, undefined, { ref: false }).then(() =>
          Promise.reject(new Error(`The run exceeded ${RUN_TIMEOUT_MS} ms`)),
        ),
      ]);
    } catch (cause) {
      throw new Error(`Run of ${row.name} failed. Last output:\n${output}`, { cause });
    } finally {
      child.kill('SIGTERM');
      const killTimer = setTimeout(kill, STOP_TIMEOUT_MS);
      await exited;
      clearTimeout(killTimer);
    }
  } finally {
    await Promise.all([context.model.close(), context.channel.close()]);
    removeDeployment();
  }
}
