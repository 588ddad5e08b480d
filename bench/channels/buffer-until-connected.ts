import type { Channel } from '../row.ts';

/** Buffers messages until `isConnected` first returns true, since some bots and platforms drop earlier messages. */
export function bufferUntilConnected(
  isConnected: () => boolean,
  sendMessage: Channel['sendMessage'],
): Channel['sendMessage'] {
  let buffered: Parameters<Channel['sendMessage']>[] | undefined = [];
  const pollTimer = setInterval(() => {
    if (!isConnected()) return;
    clearInterval(pollTimer);
    for (const [user, text] of buffered ?? []) sendMessage(user, text);
    buffered = undefined;
  }, 1).unref();
  return (user, text) => (buffered ? void buffered.push([user, text]) : sendMessage(user, text));
}
