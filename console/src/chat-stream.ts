import { EventSourceParserStream } from 'eventsource-parser/stream';
import { postJson } from './api-client.ts';

export interface Approval {
  id: string;
  tool: string;
  arguments: string;
}

export interface Reply {
  text: string;
  /** The tool calls that the reply waits for. */
  approvals: Approval[];
  /** The error to show: why an approved call did not run, or why the turn failed. */
  errorMessage?: string;
}

/** Yields the accumulated reply after each event. Aborting `signal` also cancels the turn. */
export async function* streamReply(session: string, message: string, signal: AbortSignal): AsyncGenerator<Reply> {
  const { body } = await postJson('api/chat', { session, message, stream: true }, { signal });
  const events = body?.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream()).getReader();
  let text = '';
  for (let next = await events?.read(); next?.value; next = await events?.read()) {
    const { event } = next.value;
    const data = JSON.parse(next.value.data);
    if (event === 'error') throw new Error(data.error.message);
    if (event === 'restart') text = '';
    if (event === 'delta') text += data.text;
    if (event === 'done') text = data.reply;
    const errorMessage = data.cancelled_calls?.map(({ message }: { message: string }) => message).join(' ');
    yield { text, approvals: data.approvals ?? [], errorMessage };
    if (event === 'done') return;
  }
  throw new Error('The connection closed before the reply was complete.');
}
