import type { LocalizedText } from '../localized-text.ts';
import { defineRefusal, type Refusal } from '../refusal.ts';
import { ROLE_NAMES, type RoleKey } from '../roles.ts';

export const createRoleRequiredError = defineRefusal(
  'forbidden',
  'needs_role',
  (requiredRole: RoleKey, role: RoleKey) => ({
    en: `That needs the ${ROLE_NAMES[requiredRole].en} role, and yours is ${ROLE_NAMES[role].en}.`,
    ko: `${ROLE_NAMES[requiredRole].ko} 역할이 필요합니다. 현재 역할: ${ROLE_NAMES[role].ko}`,
    zh: `此操作需要${ROLE_NAMES[requiredRole].zh}角色，而你是${ROLE_NAMES[role].zh}。`,
  }),
);

export const createOperatorOnlyError = defineRefusal('forbidden', 'operator_only', () => ({
  en: 'Only the operator of this bot can do that.',
  ko: '이 봇의 운영자만 할 수 있는 작업입니다.',
  zh: '只有此机器人的运营者才能执行该操作。',
}));

export const createWorkspaceRestrictedError = defineRefusal('forbidden', 'confined', () => ({
  en: 'This bot serves one workspace only.',
  ko: '이 봇은 하나의 워크스페이스에서만 동작합니다.',
  zh: '此机器人只服务于一个工作区。',
}));

const createInviteOnlyError = defineRefusal('forbidden', 'invite_only', () => ({
  en: 'This bot is by invitation only. Ask an admin for an invite code.',
  ko: '이 봇은 초대받은 사람만 이용할 수 있습니다. 관리자에게 초대 코드를 요청하세요.',
  zh: '此机器人仅限受邀用户使用。请向管理员索取邀请码。',
}));

export const createSenderRemovedError = defineRefusal('forbidden', 'removed', () => ({
  en: 'You were removed from this workspace. Only an admin can readmit you.',
  ko: '이 워크스페이스에서 내보내졌습니다. 관리자만 다시 받아들일 수 있습니다.',
  zh: '你已被移出此工作区。只有管理员可以让你重新加入。',
}));

const createWorkspaceSelectionError = defineRefusal('forbidden', 'must_choose', () => ({
  en: 'You are no longer in the workspace that you chose, so your message was not answered. Choose another.',
  ko: '선택했던 워크스페이스에 더 이상 속해 있지 않아 메시지에 답하지 않았습니다. 다른 워크스페이스를 선택하세요.',
  zh: '你已不在之前选择的工作区中，因此这条消息未被处理。请选择其他工作区。',
}));

/** Why the sender has no role in the workspace that their message was routed to. */
export type AccessDenialReason = 'inviteOnly' | 'removed' | 'mustChoose';

export const createAccessDeniedError = (reason: AccessDenialReason = 'removed'): Refusal =>
  ({ inviteOnly: createInviteOnlyError, removed: createSenderRemovedError, mustChoose: createWorkspaceSelectionError })[
    reason
  ]();

export const createInvalidInputError = defineRefusal('invalid', 'invalid_input', (problems: readonly string[]) => ({
  en: problems.join('\n'),
  ko: `입력이 올바르지 않습니다.\n${problems.join('\n')}`,
  zh: `输入无效。\n${problems.join('\n')}`,
}));

export const createInvalidValueError = defineRefusal('invalid', 'invalid_input', (problem: LocalizedText) => problem);

export const createWorkspaceNotFoundError = defineRefusal('not_found', 'no_such_workspace', () => ({
  en: 'There is no such workspace, or you are not in it.',
  ko: '그런 워크스페이스가 없거나 소속되어 있지 않습니다.',
  zh: '该工作区不存在，或你不在其中。',
}));

export const createMemberNotFoundError = defineRefusal('not_found', 'no_such_member', () => ({
  en: 'That user is not in this workspace.',
  ko: '해당 사용자는 이 워크스페이스에 없습니다.',
  zh: '该用户不在此工作区中。',
}));

export const createAlreadyMemberError = defineRefusal('conflict', 'already_member', (user: string, role: RoleKey) => ({
  en: `Already a member: ${user} has the ${ROLE_NAMES[role].en} role here. Nothing was changed.`,
  ko: `이미 멤버입니다. ${user}의 역할: ${ROLE_NAMES[role].ko}. 아무것도 바뀌지 않았습니다.`,
  zh: `已是成员：${user} 在此的角色是${ROLE_NAMES[role].zh}。未做任何更改。`,
}));

export const createRoleChangedError = defineRefusal('conflict', 'role_changed', (user: string, role: RoleKey) => ({
  en: `The role of ${user} has been changed to ${ROLE_NAMES[role].en} in the meantime. Nothing was changed.`,
  ko: `그사이 ${user}의 역할이 ${ROLE_NAMES[role].ko}(으)로 바뀌었습니다. 아무것도 바뀌지 않았습니다.`,
  zh: `${user} 的角色已在此期间变更为${ROLE_NAMES[role].zh}。未做任何更改。`,
}));

export const createUserRemovedError = defineRefusal('conflict', 'user_removed', (user: string) => ({
  en: `${user} was removed from this workspace, and must be readmitted explicitly.`,
  ko: `${user} 사용자는 이 워크스페이스에서 내보내졌으므로 명시적으로 다시 받아들여야 합니다.`,
  zh: `${user} 已被移出此工作区，必须明确地重新接纳。`,
}));

export const createNotFoundError = defineRefusal('not_found', 'not_found', () => ({
  en: 'There is nothing by that name here. It may have expired or been used.',
  ko: '해당 항목이 없습니다. 만료되었거나 이미 사용되었을 수 있습니다.',
  zh: '没有找到该项。它可能已过期或已被使用。',
}));

export const createOwnersOnlyError = defineRefusal('forbidden', 'owners_only', () => ({
  en: 'Only an Owner can make, change or remove an Owner.',
  ko: '소유자 지정, 변경, 제거는 소유자만 할 수 있습니다.',
  zh: '只有所有者才能任命、变更或移除所有者。',
}));

export const createLastOwnerError = defineRefusal('conflict', 'last_owner', (workspace: string) => ({
  en: `That would leave ${workspace} without an Owner. Make someone else an Owner first.`,
  ko: `${workspace}에 소유자가 없어집니다. 먼저 다른 사람을 소유자로 지정하세요.`,
  zh: `这会使 ${workspace} 没有所有者。请先任命另一位所有者。`,
}));

export const createSelfPromotionError = defineRefusal('forbidden', 'self_promotion', () => ({
  en: 'You cannot raise your own role.',
  ko: '자신의 역할은 올릴 수 없습니다.',
  zh: '你不能提升自己的角色。',
}));

export const createRoleGrantedError = defineRefusal('conflict', 'granted', (role: RoleKey) => ({
  en: `The operator's config file grants this user the ${ROLE_NAMES[role].en} role here. The operator must change that grant first.`,
  ko: `운영자의 설정 파일이 이 사용자에게 ${ROLE_NAMES[role].ko} 역할을 부여합니다. 운영자가 먼저 그 설정을 바꿔야 합니다.`,
  zh: `运营者的配置文件授予了该用户${ROLE_NAMES[role].zh}角色。需要运营者先修改该授权。`,
}));

export const createInvalidInviteError = defineRefusal('not_found', 'bad_invite', () => ({
  en: 'That invite code does not work. It may have expired, been used or been revoked: ask for a new one.',
  ko: '사용할 수 없는 초대 코드입니다. 만료, 사용 또는 취소되었을 수 있으니 새 코드를 요청하세요.',
  zh: '该邀请码无效，可能已过期、已使用或已撤销。请索取新的邀请码。',
}));

export const createSingleWorkspaceError = defineRefusal('forbidden', 'single_workspace', () => ({
  en: 'This bot has one workspace only (identity.enabled is false).',
  ko: '이 봇에는 워크스페이스가 하나만 있습니다(identity.enabled = false).',
  zh: '此机器人只有一个工作区（identity.enabled = false）。',
}));

export const createNameTakenError = defineRefusal('conflict', 'name_taken', (workspace: string) => ({
  en: `The name ${workspace} is already taken: that workspace already exists or is reserved. Choose another.`,
  ko: `${workspace} 이름은 이미 사용 중입니다. 해당 워크스페이스가 이미 존재하거나 예약되어 있습니다. 다른 이름을 선택하세요.`,
  zh: `名称 ${workspace} 已被占用：该工作区已存在或已被保留。请换一个。`,
}));

export const createWorkspaceLimitError = defineRefusal('limit', 'max_workspaces', (limit: number) => ({
  en: `This bot has reached its limit of ${limit} workspaces (identity.max_workspaces).`,
  ko: `이 봇의 워크스페이스 한도(${limit}개, identity.max_workspaces)에 도달했습니다.`,
  zh: `此机器人的工作区数量已达上限 ${limit} 个（identity.max_workspaces）。`,
}));

export const createUserWorkspaceLimitError = defineRefusal('limit', 'own_workspace_limit', (limit: number) => ({
  en: `One person can make at most ${limit} workspaces. Delete one first.`,
  ko: `한 사람이 만들 수 있는 워크스페이스는 최대 ${limit}개입니다. 먼저 하나를 삭제하세요.`,
  zh: `每人最多可创建 ${limit} 个工作区。请先删除一个。`,
}));

export const createCountLimitError = defineRefusal('limit', 'too_many', (limit: number) => ({
  en: `There are already ${limit} of those, which is the limit.`,
  ko: `이미 한도(${limit}개)에 도달했습니다.`,
  zh: `数量已达上限（${limit} 个）。`,
}));

export const createDefaultWorkspaceError = defineRefusal('conflict', 'default_workspace', () => ({
  en: 'The default workspace cannot be deleted. Name another as identity.default_workspace first.',
  ko: '기본 워크스페이스는 삭제할 수 없습니다.',
  zh: '默认工作区不能删除。',
}));

export const createAlreadyBoundError = defineRefusal('conflict', 'place_taken', () => ({
  en: 'That chat, or the server or team that it is in, is already bound to a workspace. It must be unbound first.',
  ko: '이 대화 또는 상위 서버·팀이 이미 워크스페이스에 연결되어 있습니다. 먼저 연결을 해제해야 합니다.',
  zh: '该群聊或其所在的服务器、团队已绑定到某个工作区，需先解除绑定。',
}));

export const createNotBoundError = defineRefusal('not_found', 'not_bound', () => ({
  en: 'That chat has no binding of its own.',
  ko: '이 대화에는 자체 연결이 없습니다.',
  zh: '该群聊没有单独的绑定。',
}));

export const createGroupsOnlyError = defineRefusal('invalid', 'groups_only', () => ({
  en: 'That works in a group only.',
  ko: '그룹에서만 사용할 수 있습니다.',
  zh: '该操作只能在群聊中使用。',
}));

export const createNotChatAdminError = defineRefusal('forbidden', 'not_chat_admin', () => ({
  en: 'The platform does not confirm that you administer this chat. Ask someone who does, or the operator.',
  ko: '이 대화의 관리자임을 플랫폼에서 확인할 수 없습니다. 대화 관리자나 운영자에게 요청하세요.',
  zh: '平台无法确认你是此群的管理员。请联系群管理员或运营者。',
}));

export const createOperatorSettingError = defineRefusal(
  'forbidden',
  'operator_key',
  (allowedKeys: readonly string[]) => ({
    en: `Only the operator sets that key. You may set: ${allowedKeys.join(', ')}.`,
    ko: `운영자만 설정할 수 있는 키입니다. 설정 가능한 키: ${allowedKeys.join(', ')}`,
    zh: `只有运营者能设置该项。你可以设置：${allowedKeys.join('、')}。`,
  }),
);

export const createInvalidChoiceError = defineRefusal('forbidden', 'not_offered', (choices: readonly string[]) => ({
  en: `That is not one of the choices here: ${choices.join(', ')}.`,
  ko: `선택할 수 없는 값입니다. 가능한 값: ${choices.join(', ')}`,
  zh: `该值不在可选范围内：${choices.join('、')}。`,
}));

export const createOperatorLimitError = defineRefusal(
  'forbidden',
  'looser_than_operator',
  (value: string | number) => ({
    en: `The operator set this to ${value}. You may tighten it, never loosen it.`,
    ko: `운영자가 ${value}(으)로 설정했습니다. 더 엄격하게만 바꿀 수 있습니다.`,
    zh: `运营者已将其设为 ${value}。你只能收紧，不能放宽。`,
  }),
);

export const createSecretInChatError = defineRefusal('forbidden', 'secret_in_chat', () => ({
  en: 'Secrets are never typed in chat, and I stored nothing. If that was a real key, replace it. The operator stores keys with: foyer secret set',
  ko: '비밀 값은 채팅으로 받지 않으며 아무것도 저장하지 않았습니다. 실제 키였다면 교체하세요. 키는 운영자가 foyer secret set 명령으로 저장합니다.',
  zh: '请勿在聊天中输入密钥，我没有保存任何内容。如果那是真实的密钥，请立即更换。密钥由运营者通过 foyer secret set 保存。',
}));

export const createUserNotFoundError = defineRefusal('not_found', 'unknown_user', () => ({
  en: 'There is no such user.',
  ko: '그런 사용자가 없습니다.',
  zh: '该用户不存在。',
}));

export const createDirectChatOnlyError = defineRefusal('forbidden', 'direct_only', () => ({
  en: 'The answer to that is private. Ask me in a direct chat.',
  ko: '비공개로만 답할 수 있습니다. 1:1 대화에서 요청해 주세요.',
  zh: '该回复属于私密内容，请私聊我。',
}));

export const createUsageError = defineRefusal('invalid', 'bad_usage', (usage: string) => ({
  en: `Use it like this: ${usage}`,
  ko: `사용법: ${usage}`,
  zh: `用法：${usage}`,
}));

export const createOrphanedMemoriesError = defineRefusal('conflict', 'holds_memories', () => ({
  en: 'The workspace holds memories, which changing memory.backend would strand. Nothing was changed.',
  ko: '워크스페이스에 기억이 있어 memory.backend를 바꿀 수 없습니다.',
  zh: '工作区中已有记忆，无法更改 memory.backend。',
}));

export const createAwaitingApprovalError = defineRefusal('conflict', 'awaiting_approval', () => ({
  en: 'An earlier message in this session waits for an approval. Have it decided, send /stop, or use another session.',
  ko: '이 세션의 이전 메시지가 승인을 기다리고 있습니다. 승인 여부를 결정하거나 /stop을 보내거나 다른 세션을 사용하세요.',
  zh: '此会话中较早的一条消息正在等待审批。请先完成审批、发送 /stop，或使用其他会话。',
}));

export const createNoPublicUrlError = defineRefusal('unavailable', 'no_public_url', () => ({
  en: "The console has no address yet. The operator must set gateway.public_url to the address at which browsers reach Foyer's gateway.",
  ko: '콘솔 주소가 아직 없습니다. 운영자가 gateway.public_url에 브라우저로 접속할 Foyer 게이트웨이 주소를 설정해야 합니다.',
  zh: '控制台还没有地址。运营者需要将 gateway.public_url 设为浏览器可访问的 Foyer 网关地址。',
}));

export const createCommandUnavailableError = defineRefusal('invalid', 'command_not_offered', (command: string) => ({
  en: `${command} cannot be used through the API or the console.`,
  ko: `${command} 명령은 API나 콘솔에서 사용할 수 없습니다.`,
  zh: `${command} 不能通过 API 或控制台使用。`,
}));
