import { joinLines, type LocalizedText } from './localized-text.ts';

const FIRST_CONTACT_TEXTS = {
  member: {
    en: "Newcomers here become Members: anyone who can write here can read the workspace's documents, including those for Members.",
    ko: '새로 온 사람은 멤버가 됩니다. 여기에 글을 쓸 수 있는 사람은 누구나 멤버용 문서를 포함한 워크스페이스 문서를 읽을 수 있습니다.',
    zh: '新来的人将成为成员：任何能在这里发言的人都可以阅读工作区的文档，包括仅限成员的文档。',
  },
  guest: {
    en: 'Newcomers here become Guests, and can read public documents only.',
    ko: '새로 온 사람은 게스트가 되며 공개 문서만 읽을 수 있습니다.',
    zh: '新来的人将成为访客，只能阅读公开文档。',
  },
  invite: { en: 'Newcomers here need an invite.', ko: '새로 온 사람은 초대가 필요합니다.', zh: '新来的人需要邀请。' },
} satisfies Record<string, LocalizedText>;

const VISIBLE_ANSWERS_TEXT: LocalizedText = {
  en: 'Everyone here sees the answers to Members, which may quote documents for Members.',
  ko: '멤버에게 보내는 답변은 여기 있는 모두가 볼 수 있으며, 멤버용 문서가 인용될 수 있습니다.',
  zh: '这里的所有人都能看到给成员的回答，其中可能引用仅限成员的文档。',
};

const GROUP_SCOPE_TEXT: LocalizedText = {
  en: 'Access gained here holds here only, and ends with the binding.',
  ko: '여기서 얻은 접근 권한은 여기에서만 유효하며 연결이 해제되면 끝납니다.',
  zh: '在这里获得的权限仅在这里有效，解除绑定后即失效。',
};

const TEAM_SCOPE_TEXT: LocalizedText = {
  en: "The team's own people have access in the whole workspace, direct chats included, until the team is unbound.",
  ko: '팀 소속 구성원은 팀 연결이 해제될 때까지 1:1 대화를 포함한 워크스페이스 전체에 접근할 수 있습니다.',
  zh: '团队成员可访问整个工作区（包括私聊），直到该团队解除绑定。',
};

/** Who can read what after `workspace.bind`, from that operation's result. */
export function describeBindingAccess({
  place,
  newcomers,
}: {
  place: string;
  newcomers: keyof typeof FIRST_CONTACT_TEXTS;
}): LocalizedText {
  const scope = /^slack:[^:]+$/.test(place) ? TEAM_SCOPE_TEXT : GROUP_SCOPE_TEXT;
  return joinLines(
    FIRST_CONTACT_TEXTS[newcomers],
    newcomers === 'member' ? false : VISIBLE_ANSWERS_TEXT,
    newcomers !== 'invite' && scope,
  );
}
