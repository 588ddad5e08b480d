import { defineRefusal } from '../refusal.ts';

export const createReplyNotFoundError = defineRefusal('not_found', 'no_such_reply', () => ({
  en: 'There is no kept reply with that id. List them with: foyer queue',
  ko: '해당 ID로 보관된 답장이 없습니다. 목록 보기: foyer queue',
  zh: '没有该 ID 的已保留回复。查看列表：foyer queue',
}));

export const createReplyPendingError = defineRefusal('conflict', 'reply_pending', () => ({
  en: 'That reply has not failed: it is sent as soon as its account can send it.',
  ko: '실패한 답장이 아닙니다. 계정이 보낼 수 있게 되는 대로 전송됩니다.',
  zh: '该回复并未失败：账号可以发送时就会发出。',
}));

export const createReplyHeldError = defineRefusal('conflict', 'reply_held', () => ({
  en: "That reply is held: its platform allows no more until the chat's next message, and it is sent then.",
  ko: '보류된 답장입니다. 플랫폼 제한으로 해당 대화에 다음 메시지가 오면 전송됩니다.',
  zh: '该回复已被暂存：受平台限制，要等该对话收到下一条消息后才会发出。',
}));

export const createDeadLetterNotFoundError = defineRefusal('not_found', 'no_such_message', () => ({
  en: 'There is no dead-lettered message with that id. List them with: foyer queue',
  ko: '해당 ID로 처리가 중단된 메시지가 없습니다. 목록 보기: foyer queue',
  zh: '没有该 ID 的死信消息。查看列表：foyer queue',
}));
