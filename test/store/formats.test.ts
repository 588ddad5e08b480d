import { describe, expect, test } from 'vitest';
import { buildTranscript, toStoredTranscript } from '../../app/gateway/api/openai-request.ts';
import { decodeHistory, decodeJournal, encodeHistory, encodeJournal } from '../../core/agent/codecs.ts';
import { decodeReservation, encodeReservation } from '../../core/budget/codecs.ts';
import { decodeSettingsLayers, encodeSettingsLayers } from '../../core/config/stored-settings.ts';
import {
  decodeLastRefusal,
  decodeProfileLayer,
  decodeSignInOrigin,
  encodeLastRefusal,
  encodeProfileLayer,
  encodeSignInOrigin,
} from '../../core/identity/codecs.ts';
import {
  decodeAiSdkSignature,
  decodeAnthropicSignature,
  decodeOpenAiSignature,
  encodeAiSdkSignature,
  encodeAnthropicSignature,
  encodeOpenAiSignature,
} from '../../core/models/codecs.ts';
import {
  decodeApiReply,
  decodeInboxPayload,
  decodeOutboxPayload,
  decodeReminderOrigin,
  encodeApiReply,
  encodeInboxPayload,
  encodeOutboxPayload,
  encodeReminderOrigin,
} from '../../core/queue/codecs.ts';
import {
  decodeBackupManifest,
  decodeRetentionScan,
  encodeBackupManifest,
  encodeRetentionScan,
} from '../../store/formats/codecs.ts';

// The samples are JSON text with every key of version 1, so that a refactoring tool cannot rename their keys.
const MESSAGES = `[
  {"role": "user", "content": "a", "images": [{"mimeType": "image/png", "base64": "AA=="}]},
  {"role": "assistant", "content": "b", "toolCalls": [{"id": "c", "name": "d", "arguments": "{}", "signature": "e"}]},
  {"role": "tool", "callId": "c", "content": "f", "isError": true}
]`;
const TARGET = `{"chatId": "a", "threadId": "b", "direct": false, "replyTo": "c", "userId": "d", "token": "e",
  "ephemeral": true}`;
const ORIGIN_FIELDS = `
  "stamp": {"tenant": "a", "account": "b", "channel": "c", "userId": "d", "requestId": "e",
    "audience": {"kind": "group", "place": "f", "trusted": true}, "bindingEpoch": null, "sessionId": "g",
    "barrier": "mustChoose", "confined": true, "outsider": false, "language": "ko", "model": "h",
    "sender": {"kind": "person", "id": "i", "name": "j", "language": "zh", "timezone": "UTC", "handle": "k",
      "team": "l", "outsider": true}},
  "target": ${TARGET},
  "chat": {"id": "a", "threadId": "b", "direct": false, "places": ["c"], "home": "d", "shared": true}`;
const FAILURE_FIELDS = '"code": "a", "kind": "limit", "retryAfterSeconds": 1, "final": true';

const FORMATS = [
  {
    kind: 'inbox payload',
    decode: decodeInboxPayload,
    encode: encodeInboxPayload,
    samples: [
      `{${ORIGIN_FIELDS}, "text": "a", "descriptions": ["o"], "forward": {"origin": "p"}, "messageId": "q", "mayContinue": true,
        "quote": {"text": "b", "name": "c", "userId": "d", "descriptions": ["r"], "attachments": [{"kind": "audio", "ref": "s"}]},
        "earlierMessages": [{"text": "t", "forward": {}, "messageId": "u"}],
        "attachments": [{"kind": "image", "ref": "e", "name": "f", "mimeType": "g", "size": 1}],
        "announce": "h", "switchOffer": "i", "reminder": true, "overflowed": false,
        "exchange": {"requestId": "j", "tenant": "k", "stream": true, "once": {"keyHash": "l", "requestHash": "m"},
          "earlier": ${MESSAGES}, "model": "n", "maxOutputTokens": 2, "storedAt": 3}}`,
      `{"stamp": {"tenant": "a", "account": "b", "channel": "c", "userId": "d", "requestId": "e",
        "audience": {"kind": "direct"}}, "target": {"chatId": "f", "direct": true},
        "chat": {"id": "f", "direct": true, "places": []}, "text": ""}`,
    ],
  },
  {
    kind: 'reminder origin',
    decode: decodeReminderOrigin,
    encode: encodeReminderOrigin,
    samples: [`{${ORIGIN_FIELDS}}`],
  },
  {
    kind: 'history',
    decode: decodeHistory,
    encode: encodeHistory,
    samples: [
      MESSAGES,
      `[{"role": "user", "content": "a",
        "imageSources": {"account": "b", "files": [{"kind": "image", "ref": "c", "size": 1}]}}]`,
    ],
  },
  {
    kind: 'journal',
    decode: decodeJournal,
    encode: encodeJournal,
    samples: [
      `{"messages": ${MESSAGES}, "calls": [{"state": "new"}, {"state": "running"},
        {"state": "waiting", "approvalId": "a"}, {"state": "done", "content": "b", "isError": true},
        {"state": "waiting", "approvalId": "c", "target": {}},
        {"state": "waiting", "approvalId": "d", "target": {"serverFingerprint": "e", "schemaHash": "f"}}]}`,
    ],
  },
  {
    kind: 'outbox payload',
    decode: decodeOutboxPayload,
    encode: encodeOutboxPayload,
    samples: [
      `{"key": "a", "requestId": "b", "target": ${TARGET}, "content": {"text": "c", "format": "markdown"},
        "buttons": [{"label": "d", "command": "e"}], "file": {"name": "f", "mimeType": "g", "content": "h"},
        "replaces": "i", "language": "ko", "failure": {${FAILURE_FIELDS}},
        "allotted": {"part": "j", "length": 1, "replyTo": "k", "token": "l", "sequence": 2}}`,
    ],
  },
  {
    kind: 'API reply',
    decode: decodeApiReply,
    encode: encodeApiReply,
    samples: [
      '{"state": "queued", "inboxId": 1}',
      `{"state": "waiting", "inboxId": 1, "sessionId": "a",
        "approvals": [{"id": "b", "tool": "c", "arguments": "d", "approver": "e", "expires_at": "f"}]}`,
      `{"state": "answered", "sessionId": "a", "text": "b", "remarks": ["c"], "cutOff": true,
        "cancelledCalls": [{"id": "d", "tool": "e", "state": "f", "message": "g"}],
        "usage": {"inputTokens": 1, "outputTokens": 2}}`,
      `{"state": "failed", "message": "b", ${FAILURE_FIELDS}}`,
    ],
  },
  {
    kind: 'reservation terms',
    decode: decodeReservation,
    encode: encodeReservation,
    samples: [
      `{"id": "a", "tenant": "b", "userId": "c", "sessionId": "d", "at": 1, "cost": 2, "payers": ["e"],
        "provider": "f", "model": "g", "mostInput": 3, "mostOutput": 4, "maxAudioSeconds": 5, "ownKey": true}`,
    ],
  },
  {
    kind: 'profile layer',
    decode: decodeProfileLayer,
    encode: encodeProfileLayer,
    samples: [
      '{}',
      '{"display_name": "a", "language": "ko", "timezone": "UTC", "preferences": {"b": "c"}, "metadata": {"d": "e"}}',
    ],
  },
  {
    kind: 'settings',
    decode: decodeSettingsLayers,
    encode: encodeSettingsLayers,
    samples: ['{"operator": {"agent.model": "a"}, "tenant": {"agent.max_steps": 1}}'],
  },
  {
    kind: 'last refusal',
    decode: decodeLastRefusal,
    encode: encodeLastRefusal,
    samples: ['{"at": 1, "action": "a", "code": "b", "phrase": {"en": "c", "ko": "d", "zh": "e"}}'],
  },
  {
    kind: 'sign-in origin',
    decode: decodeSignInOrigin,
    encode: encodeSignInOrigin,
    samples: ['{}', '{"outsider": true}'],
  },
  {
    kind: 'retention scan',
    decode: decodeRetentionScan,
    encode: encodeRetentionScan,
    samples: ['{"before": 1, "position": ["a", "b"]}'],
  },
  {
    kind: 'backup manifest',
    decode: decodeBackupManifest,
    encode: encodeBackupManifest,
    samples: ['{"taken_at": "2027-01-01T00:00:00.000Z", "tables": {"a": {"rows": 1, "checksum": 2}}}'],
  },
  {
    kind: 'Anthropic signature',
    decode: decodeAnthropicSignature,
    encode: encodeAnthropicSignature,
    samples: ['{"context": "a", "content": [{"type": "thinking"}]}'],
  },
  {
    kind: 'OpenAI signature',
    decode: decodeOpenAiSignature,
    encode: encodeOpenAiSignature,
    samples: ['{"issuer": "a", "extraContent": {"b": 1}, "reasoning": {"reasoning_content": "c"}}'],
  },
  {
    kind: 'AI SDK signature',
    decode: decodeAiSdkSignature,
    encode: encodeAiSdkSignature,
    samples: ['{"issuer": "a", "providerOptions": {"b": 1}, "reasoning": [{"text": "c"}]}'],
  },
];

describe.each(FORMATS)('the stored $kind', ({ kind, decode, encode, samples }) => {
  test('keeps every key and value of version 1 through decoding and encoding', () => {
    for (const json of samples) expect(JSON.parse(encode(decode(json)))).toStrictEqual(JSON.parse(json));
  });

  test('is rejected in a later version, with an error that names both versions', () => {
    expect(() => decode('{"version": 2}')).toThrow(
      `The stored ${kind} has format version 2, but this build reads version 1`,
    );
  });
});

test('a platform profile encodes to the same text as in version 0.1.0, so an unchanged profile is not rewritten', () => {
  const json = '{"handle":"ada","display_name":"Ada","language":"ko","timezone":"UTC"}';
  expect(encodeProfileLayer(decodeProfileLayer(json), 'ada')).toBe(json);
});

test('a transcript encodes to the same text as in version 0.1.0, so an idempotent request keeps its hash', () => {
  const transcript = buildTranscript([
    { role: 'assistant', content: [{ type: 'text', text: 'a' }] },
    { role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:image/png;base64,AA==' } }] },
  ]);
  expect(JSON.stringify(toStoredTranscript(transcript))).toBe(
    '{"earlier":[{"role":"assistant","content":"a"}],"text":"","attachments":[{"kind":"image","mimeType":"image/png","ref":"AA=="}]}',
  );
});
