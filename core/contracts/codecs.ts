import type {
  StoredAttachment,
  StoredChat,
  StoredModelMessage,
  StoredPerson,
  StoredTarget,
  StoredToolCall,
} from '../../store/formats/schemas.ts';
import type { AllFields } from '../../store/formats/versions.ts';
import type { Attachment, Chat, Person } from './inbound.ts';
import type { ModelMessage, ToolCall } from './model.ts';
import type { Target } from './outbound.ts';

// Conversions of the types that several kinds of stored JSON contain.

export function toStoredChat(chat: Chat): AllFields<StoredChat> {
  return {
    id: chat.id,
    threadId: chat.threadId,
    direct: chat.direct,
    places: chat.places,
    home: chat.home,
    shared: chat.shared,
  };
}

export function fromStoredChat(stored: StoredChat): AllFields<Chat> {
  return {
    id: stored.id,
    threadId: stored.threadId,
    direct: stored.direct,
    places: stored.places,
    home: stored.home,
    shared: stored.shared,
  };
}

export function toStoredTarget(target: Target): AllFields<StoredTarget> {
  return {
    chatId: target.chatId,
    threadId: target.threadId,
    direct: target.direct,
    replyTo: target.replyTo,
    userId: target.userId,
    token: target.token,
    ephemeral: target.ephemeral,
    mention: target.mention && { userId: target.mention.userId, name: target.mention.name },
  };
}

export function fromStoredTarget(stored: StoredTarget): AllFields<Target> {
  return {
    chatId: stored.chatId,
    threadId: stored.threadId,
    direct: stored.direct,
    replyTo: stored.replyTo,
    userId: stored.userId,
    token: stored.token,
    ephemeral: stored.ephemeral,
    mention: stored.mention && { userId: stored.mention.userId, name: stored.mention.name },
  };
}

export function toStoredPerson(person: Person): AllFields<StoredPerson> {
  return {
    kind: person.kind,
    id: person.id,
    name: person.name,
    language: person.language,
    timezone: person.timezone,
    handle: person.handle,
    team: person.team,
    outsider: person.outsider,
  };
}

export function fromStoredPerson(stored: StoredPerson): AllFields<Person> {
  return {
    kind: stored.kind,
    id: stored.id,
    name: stored.name,
    language: stored.language,
    timezone: stored.timezone,
    handle: stored.handle,
    team: stored.team,
    outsider: stored.outsider,
  };
}

export function toStoredAttachment(attachment: Attachment): AllFields<StoredAttachment> {
  return {
    kind: attachment.kind,
    mimeType: attachment.mimeType,
    ref: attachment.ref,
    name: attachment.name,
    size: attachment.size,
    durationSeconds: attachment.durationSeconds,
    transcript: attachment.transcript,
  };
}

export function fromStoredAttachment(stored: StoredAttachment): AllFields<Attachment> {
  return {
    kind: stored.kind,
    mimeType: stored.mimeType,
    ref: stored.ref,
    name: stored.name,
    size: stored.size,
    durationSeconds: stored.durationSeconds,
    transcript: stored.transcript,
  };
}

function toStoredToolCall(call: ToolCall): AllFields<StoredToolCall> {
  return { id: call.id, name: call.name, arguments: call.arguments, signature: call.signature };
}

function fromStoredToolCall(stored: StoredToolCall): AllFields<ToolCall> {
  return { id: stored.id, name: stored.name, arguments: stored.arguments, signature: stored.signature };
}

export function toStoredModelMessage(message: ModelMessage): AllFields<StoredModelMessage> {
  switch (message.role) {
    case 'user':
      return {
        role: 'user',
        content: message.content,
        images: message.images?.map((image) => ({ mimeType: image.mimeType, base64: image.base64 })),
      };
    case 'assistant':
      return { role: 'assistant', content: message.content, toolCalls: message.toolCalls?.map(toStoredToolCall) };
    case 'tool':
      return { role: 'tool', callId: message.callId, content: message.content, isError: message.isError };
  }
}

export function fromStoredModelMessage(stored: StoredModelMessage): AllFields<ModelMessage> {
  switch (stored.role) {
    case 'user':
      return {
        role: 'user',
        content: stored.content,
        images: stored.images?.map((image) => ({ mimeType: image.mimeType, base64: image.base64 })),
      };
    case 'assistant':
      return { role: 'assistant', content: stored.content, toolCalls: stored.toolCalls?.map(fromStoredToolCall) };
    case 'tool':
      return { role: 'tool', callId: stored.callId, content: stored.content, isError: stored.isError };
  }
}
