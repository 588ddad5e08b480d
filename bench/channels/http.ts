import { createParser } from 'eventsource-parser';
import { Pool } from 'undici';
import { platforms } from '../../adapters/platforms.ts';
import { openServices } from '../../app/services.ts';
import { loadConfig } from '../../core/config/config.ts';
import { readConfigSource } from '../../core/config/source.ts';
import { executeAsOperator } from '../../core/operations/execute.ts';
import { createKey } from '../../core/operations/keys.ts';
import { closeServices } from '../../core/runtime/services.ts';
import type { TempDeployment } from '../../testing/temp-deployment.ts';
import { USER_COUNT } from '../measure.ts';
import type { Channel, Row } from '../row.ts';
import { createFoyerRow } from '../rows/foyer.ts';

async function createApiKeys({ directory, env }: TempDeployment): Promise<string[]> {
  const services = await openServices(loadConfig(readConfigSource(undefined, directory, env), platforms), {
    writeLog() {},
  });
  const operator = { kind: 'operator', channel: 'cli', requestId: 'bench' } as const;
  const pendingKeys = Array.from({ length: USER_COUNT }, () =>
    executeAsOperator(services, operator, createKey, { workspace: 'default' }),
  );
  const createdKeys = await Promise.all(pendingKeys).finally(() => closeServices(services));
  return createdKeys.map(({ key }) => key);
}

/** Each user has an API key and a keep-alive connection. An error is reported as the reply text, which fails the run. */
function createHttpRow(name: string, stream: boolean): Row {
  let keys: string[] = [];
  let pool: Promise<Pool> | undefined;
  let listener: (user: number, text: string) => void = () => {};

  async function postChatMessage(user: number, message: string): Promise<string> {
    const response = await (await pool)?.request({
      path: '/v1/chat',
      method: 'POST',
      headers: { authorization: `Bearer ${keys[user]}`, 'content-type': 'application/json' },
      body: JSON.stringify({ message, stream }),
    });
    let payload = (await response?.body.text()) ?? '';
    const onEvent = ({ data }: { data: string }): void => {
      payload = data;
    };
    if (stream) createParser({ onEvent }).feed(payload);
    return JSON.parse(payload).reply ?? payload;
  }

  const channel: Channel = {
    account: {},
    sendMessage: (user, text) =>
      void postChatMessage(user, text)
        .catch(String)
        .then((reply) => listener(user, reply)),
    onText(newListener) {
      listener = newListener;
    },
    close: async () => (await pool?.catch(() => undefined))?.destroy(),
  };
  const row = createFoyerRow(name, async () => channel, { channels: undefined });
  return {
    ...row,
    async prepare(context) {
      await row.prepare?.(context);
      keys = await createApiKeys(context.deployment);
    },
    start(context) {
      const child = row.start(context);
      pool = context.gateway?.then((url) => new Pool(url));
      return child;
    },
  };
}

export const foyerHttp = createHttpRow('foyer-http', false);
export const foyerHttpStreaming = createHttpRow('foyer-http-streaming', true);
