import { COMMAND_PATTERN } from '../contracts/command-syntax.ts';

/** Whether the text is read as a command, known or not. */
export const isCommand = (text: string): boolean => COMMAND_PATTERN.test(text);

export function splitCommand(text: string): { name: string; args: string } | undefined {
  const [prefix, name] = COMMAND_PATTERN.exec(text) ?? [];
  return prefix && name ? { name: name.toLowerCase(), args: text.slice(prefix.length).trim() } : undefined;
}
