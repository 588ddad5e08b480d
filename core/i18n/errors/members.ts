import { defineRefusal } from '../refusal.ts';

export const createUnresolvedUserError = defineRefusal('invalid', 'nobody_named', () => ({
  en: 'I cannot tell whom you mean. Give their id, mention them, or reply to a message that they posted under their own name.',
  ko: '누구를 말하는지 알 수 없습니다. ID를 적거나, 멘션하거나, 그 사람이 본인 이름으로 올린 메시지에 답장하세요.',
  zh: '无法确定你指的是谁。请提供其 ID、提及对方，或回复对方以本人名义发送的消息。',
}));

export const createTemporaryIdError = defineRefusal('forbidden', 'temporary_id', () => ({
  en: 'This WeChat id changes at each login, so it cannot hold a role above Member. Use a puppet with lasting ids.',
  ko: '이 WeChat ID는 로그인할 때마다 바뀌므로 멤버보다 높은 역할을 가질 수 없습니다.',
  zh: '该微信 ID 每次登录都会变化，因此不能拥有高于成员的角色。',
}));
