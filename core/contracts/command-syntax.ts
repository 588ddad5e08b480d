/** Matches the name of a chat command, known or not. Does not match ordinary text such as `/usr/bin is full` or `/2`. */
export const COMMAND_PATTERN = /^\s*\/([a-z]\w{0,31})(?:\s+|$)/i;
