import type { StoredCallState, StoredFormats, StoredJournal } from '../../store/formats/schemas.ts';
import { type AllFields, parseStored } from '../../store/formats/versions.ts';
import {
  fromStoredAttachment,
  fromStoredModelMessage,
  toStoredAttachment,
  toStoredModelMessage,
} from '../contracts/codecs.ts';
import type { HistoryTurn } from './history.ts';
import type { Journal, ToolCallState } from './loop.ts';

type HistoryContent = Pick<HistoryTurn, 'messages' | 'imageSources'>;

export function encodeHistory({ messages, imageSources }: HistoryContent): string {
  const stored: StoredFormats['history'] = messages.map(toStoredModelMessage);
  if (stored[0] && imageSources)
    stored[0].imageSources = { account: imageSources.account, files: imageSources.files.map(toStoredAttachment) };
  return JSON.stringify(stored);
}

export function decodeHistory(json: string): HistoryContent {
  const stored = parseStored('history', json);
  const sources = stored[0]?.imageSources;
  return {
    messages: stored.map(fromStoredModelMessage),
    imageSources: sources && { account: sources.account, files: sources.files.map(fromStoredAttachment) },
  };
}

function toStoredCallState(call: ToolCallState): AllFields<StoredCallState> {
  switch (call.state) {
    case 'new':
    case 'running':
      return { state: call.state };
    case 'waiting':
      return {
        state: 'waiting',
        approvalId: call.approvalId,
        target: call.target && { serverFingerprint: call.target.serverFingerprint, schemaHash: call.target.schemaHash },
      };
    case 'done':
      return { state: 'done', content: call.content, isError: call.isError };
  }
}

function fromStoredCallState(stored: StoredCallState): AllFields<ToolCallState> {
  switch (stored.state) {
    case 'new':
    case 'running':
      return { state: stored.state };
    case 'waiting':
      return {
        state: 'waiting',
        approvalId: stored.approvalId,
        target: stored.target && {
          serverFingerprint: stored.target.serverFingerprint,
          schemaHash: stored.target.schemaHash,
        },
      };
    case 'done':
      return { state: 'done', content: stored.content, isError: stored.isError };
  }
}

export function encodeJournal(journal: Journal): string {
  return JSON.stringify({
    messages: journal.messages.map(toStoredModelMessage),
    calls: journal.calls?.map(toStoredCallState),
  } satisfies AllFields<StoredJournal>);
}

export function decodeJournal(json: string): Journal {
  const stored = parseStored('journal', json);
  return {
    messages: stored.messages.map(fromStoredModelMessage),
    calls: stored.calls?.map(fromStoredCallState),
  } satisfies AllFields<Journal>;
}
