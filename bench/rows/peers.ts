import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { startTelegramChannel } from '../channels/telegram.ts';
import { HISTORY_MESSAGES } from '../measure.ts';
import type { Row, RunContext } from '../row.ts';

const PEERS_DIRECTORY = fileURLToPath(new URL('../peers/', import.meta.url));

/** The peers have a package of their own, so that only a run of their rows installs them. */
function installPeers(): void {
  if (spawnSync('npm', ['ls', '--offline'], { cwd: PEERS_DIRECTORY }).status === 0) return;
  console.error('Installing the peers.');
  execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], {
    cwd: PEERS_DIRECTORY,
    stdio: ['ignore', 2, 2],
  });
}

function createPeerRow(name: string, script: string, options: (context: RunContext) => object = () => ({})): Row {
  return {
    name,
    channel: startTelegramChannel,
    start(context) {
      const { api_url: apiUrl, bot_token: token } = context.channel.account;
      const peerOptions = {
        apiUrl,
        token,
        modelUrl: context.model.url,
        historyMessages: HISTORY_MESSAGES,
        ...options(context),
      };
      // `deployment.env` contains none of the caller's tokens or URLs.
      const { directory: cwd, env } = context.deployment;
      return spawn(process.execPath, [...context.nodeOptions, PEERS_DIRECTORY + script, JSON.stringify(peerOptions)], {
        cwd,
        env,
      });
    },
  };
}

export const bareGrammy: Row = { ...createPeerRow('bare-grammy', 'grammy.js'), minHistoryMessages: 0 };
export const grammySqlite = createPeerRow('grammy-sqlite', 'grammy.js', ({ deployment }) => ({
  database: deployment.database,
}));
export const koishi: Row = { ...createPeerRow('koishi', 'koishi.js'), prepare: installPeers };

export function createChatSdkRow(name: string, options: { streaming?: boolean; markdown?: boolean } = {}): Row {
  return { ...createPeerRow(name, 'chat-sdk.js', () => options), prepare: installPeers };
}
