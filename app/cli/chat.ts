import { createInterface } from 'node:readline';
import { TerminalAdapter } from '../../adapters/terminal/adapter.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { Config } from '../../core/config/config.ts';
import type { OperationDependencies } from '../../core/operations/operation.ts';
import { Server } from '../server.ts';
import type { CliContext } from './context.ts';

interface ChatOptions {
  message?: string;
  printStartupNotes?(dependencies: OperationDependencies): Promise<void>;
}

const PROMPT = '> ';
const SIGINT_EXIT_CODE = 130;

/** Reads lines until the input ends. Ctrl-C stops a reply in progress, and otherwise exits. */
async function runPromptLoop(
  cli: CliContext,
  terminal: TerminalAdapter,
  sendMessage: (text: string) => Promise<void>,
): Promise<void> {
  const { stdin, stdout } = cli.io;
  const interactive = Boolean(stdin.isTTY && stdout.isTTY);
  const input = createInterface({
    input: stdin,
    output: interactive ? stdout : undefined,
    prompt: PROMPT,
    crlfDelay: Infinity,
  });
  let isInputOpen = true;
  let isReplying = false;
  const stopReply = (): void => void terminal.submitMessage('/stop').catch(() => {});
  input.on('close', () => {
    isInputOpen = false;
  });
  input.on('SIGINT', () => (isReplying ? stopReply() : input.close()));
  if (interactive) cli.print(`You are cli:${terminal.username}. /help lists the commands; Ctrl-D exits.`);
  input.prompt();
  for await (const line of input) {
    isReplying = true;
    await sendMessage(line);
    isReplying = false;
    if (isInputOpen) input.prompt();
  }
  if (interactive) cli.print('');
}

export async function runChatCommand(
  cli: CliContext,
  config: Config,
  { message, printStartupNotes }: ChatOptions,
): Promise<void> {
  if (message?.trim() === '') throw new FoyerError('empty_message', 'The message is empty.');
  let bufferedReply = '';
  const appendToReply = (text: string): void => {
    bufferedReply += text;
  };
  let output: { write(text: string): unknown } = cli.io.stderr;
  const terminal = new TerminalAdapter({ write: (text) => output.write(text) });
  const streaming = !cli.json && Boolean(cli.io.stdout.isTTY);
  // One account per system user, so that no terminal receives another user's unfinished replies.
  const settings = { name: `cli:${terminal.username}`, channel: 'cli', mentionOnly: true, streaming };
  const services = await cli.openServices(config, config.log.level === 'info' ? 'warn' : undefined);
  const server = await Server.start(services, [{ settings, adapter: terminal }]);
  // Cancels the turn, because the next run would otherwise find it in the inbox and call the model again.
  const handleInterrupt = (): void =>
    void terminal
      .submitMessage('/stop')
      .then(() => server.runtime.waitUntilIdle())
      .finally(() => process.exit(SIGINT_EXIT_CODE));
  const waitForReplies = async (): Promise<void> => {
    process.once('SIGINT', handleInterrupt);
    await server.runtime.waitUntilIdle();
    process.off('SIGINT', handleInterrupt);
  };
  const sendMessage = async (text: string): Promise<void> => {
    await terminal.submitMessage(text);
    await waitForReplies();
    if (bufferedReply) cli.print(JSON.stringify({ reply: bufferedReply.trimEnd() }));
    bufferedReply = '';
  };
  try {
    await printStartupNotes?.(services);
    // Replies left over from a killed run go to standard error, so that a script does not read them as its result.
    await waitForReplies();
    output = cli.json ? { write: appendToReply } : cli.io.stdout;
    await (message === undefined ? runPromptLoop(cli, terminal, sendMessage) : sendMessage(message));
  } finally {
    await server.stop();
  }
}
