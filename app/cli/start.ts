import { ECHO_PROVIDER } from '../../core/config/providers.ts';
import { getWorkspaceSettings } from '../../core/config/settings.ts';
import { getDefaultWorkspace } from '../../core/identity/routing.ts';
import { createBootstrapInvite } from '../../core/operations/invites.ts';
import type { OperationDependencies } from '../../core/operations/operation.ts';
import { Server } from '../server.ts';
import { listStartupWarnings } from '../startup-warnings.ts';
import type { CliContext } from './context.ts';

const NO_MODEL_NOTE =
  'No model is connected, so replies come from "echo". To connect one, set OPENAI_API_KEY or ANTHROPIC_API_KEY, in the environment or in .env.';
const NO_PLATFORM_NOTE =
  'No platform is connected. For Telegram, get a token from @BotFather and set TELEGRAM_BOT_TOKEN. config.example.toml shows the rest.';

/** Prints warnings and the first Owner's invite. They bypass the log, because the invite code is a credential. */
async function printStartupNotes(cli: CliContext, dependencies: OperationDependencies): Promise<void> {
  const { config, store } = dependencies;
  const workspace = await store.read((tx) => getDefaultWorkspace(tx, config));
  const notes = await listStartupWarnings(dependencies);
  if (getWorkspaceSettings(config, workspace).providerName === ECHO_PROVIDER) notes.push(NO_MODEL_NOTE);
  if (config.accounts.length === 0) notes.push(NO_PLATFORM_NOTE);
  const code = await createBootstrapInvite(dependencies);
  if (cli.json) {
    cli.print(JSON.stringify({ notes, join_code: code ?? null }));
    return;
  }
  if (code)
    notes.push(
      `Workspace ${workspace.id} has no Owner yet. To become its Owner, send this to the bot within a day: /join ${code}`,
    );
  for (const note of notes) cli.print(note);
}

async function reloadConfig(cli: CliContext, server: Server): Promise<void> {
  const { log } = server.services;
  try {
    await server.reload(cli.loadConfig());
    log.info('the config file was reloaded');
    for (const warning of await listStartupWarnings(server.services)) cli.printDiagnostic(warning);
  } catch (error) {
    log.error({ error }, 'the config file was not reloaded: the old settings stay');
  }
}

export async function runStartCommand(cli: CliContext): Promise<void> {
  const config = cli.loadConfig();
  if (config.accounts.length === 0 && config.path === undefined) {
    return (await import('./chat.ts')).runChatCommand(cli, config, {
      printStartupNotes: (services) => printStartupNotes(cli, services),
    });
  }
  // A failed log write (full disk, closed pipe) loses that line, and must not stop the server.
  cli.io.stderr.on('error', () => {});
  // Registered first, so that a signal during start-up still drains. Repeated signals, which npm forwards, are ignored.
  const stopRequested = new Promise((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  const starting = cli.openServices(config).then((services) => Server.start(services));
  let reloading: Promise<unknown> = starting;
  process.on('SIGHUP', () => {
    reloading = reloading.then(async () => reloadConfig(cli, await starting)).catch(() => {});
  });
  const server = await starting;
  const { log } = server.services;
  // An SDK's unhandled rejection must not stop the server, nor print a request that contains a token.
  process.on('unhandledRejection', (error) => log.error({ error }, 'unhandled rejection'));
  process.on('uncaughtException', (error) => {
    log.error({ error }, 'crashed');
    process.exit(1);
  });
  try {
    await server.listen();
    await printStartupNotes(cli, server.services);
    log.info({ accounts: config.accounts.map((account) => account.name), gateway: server.url }, 'started');
    await stopRequested;
    log.info('draining');
    await reloading;
  } finally {
    await server.stop();
  }
  log.info('stopped');
  // A request that outlived the drain, or an SDK's timer, must not keep the process alive.
  setTimeout(() => process.exit(), 500).unref();
}
