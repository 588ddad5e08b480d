import type { LocalizedText } from '../localized-text.ts';

/** The description that `/help` and platform menus show, by command name. */
export const COMMAND_DESCRIPTIONS = {
  help: { en: 'List the commands', ko: '명령 목록 보기', zh: '列出可用命令' },
  whoami: {
    en: 'Show your id, workspace and role',
    ko: '내 ID, 워크스페이스, 역할 보기',
    zh: '查看你的 ID、工作区和角色',
  },
  new: { en: 'Start a new conversation', ko: '새 대화 시작', zh: '开始新对话' },
  stop: { en: 'Stop the answer in progress', ko: '진행 중인 답변 중지', zh: '停止正在生成的回答' },
  why: { en: 'Explain your last refusal', ko: '마지막으로 거부된 이유 보기', zh: '解释上一次被拒绝的原因' },
  more: { en: 'Get the rest of an answer', ko: '남은 답변 받기', zh: '查看剩余的回答' },
  users: { en: 'List the members', ko: '멤버 목록 보기', zh: '列出成员' },
  assign: { en: "Change someone's role", ko: '사용자 역할 변경', zh: '更改成员角色' },
  remove: { en: 'Remove someone from the workspace', ko: '워크스페이스에서 내보내기', zh: '将成员移出工作区' },
  invite: { en: 'Make an invite code', ko: '초대 코드 만들기', zh: '生成邀请码' },
  invites: { en: 'List the open invites', ko: '유효한 초대 보기', zh: '列出有效的邀请' },
  revoke: { en: 'Revoke an invite', ko: '초대 취소', zh: '撤销邀请' },
  workspace: { en: 'List or choose your workspaces', ko: '내 워크스페이스 보기 및 선택', zh: '查看或切换工作区' },
  join: {
    en: 'Join a workspace with an invite code',
    ko: '초대 코드로 워크스페이스 참여',
    zh: '用邀请码加入工作区',
  },
  bind: {
    en: 'Bind this group to your workspace',
    ko: '이 그룹을 내 워크스페이스에 연결',
    zh: '将此群绑定到你的工作区',
  },
  unbind: { en: 'Unbind this group', ko: '이 그룹의 연결 해제', zh: '解除此群的绑定' },
  tools: { en: 'Show or change the tool policy', ko: '도구 정책 보기 및 변경', zh: '查看或修改工具策略' },
  approvals: {
    en: 'List the tool calls that wait for approval',
    ko: '승인 대기 중인 도구 호출 보기',
    zh: '列出等待批准的工具调用',
  },
  approve: { en: 'Approve a tool call', ko: '도구 호출 승인', zh: '批准工具调用' },
  deny: { en: 'Deny a tool call', ko: '도구 호출 거부', zh: '拒绝工具调用' },
  usage: { en: 'Show how much you have used', ko: '내 사용량 보기', zh: '查看你的用量' },
  remember: { en: 'Have me remember something', ko: '기억시키기', zh: '让我记住一件事' },
  memories: { en: 'List what I remember for you here', ko: '이곳의 내 기억 보기', zh: '查看我在这里为你记住的内容' },
  forget: { en: 'Have me forget a memory', ko: '기억 지우기', zh: '删除一条记忆' },
  reminders: {
    en: 'List or cancel your reminders here',
    ko: '이곳의 내 알림 보기 및 취소',
    zh: '查看或取消你在这里的提醒',
  },
  audit: { en: 'Read the audit log', ko: '감사 로그 보기', zh: '查看审计日志' },
  config: {
    en: "Show or change the workspace's settings",
    ko: '워크스페이스 설정 보기 및 변경',
    zh: '查看或修改工作区设置',
  },
  console: { en: 'Get a link to the web console', ko: '웹 콘솔 링크 받기', zh: '获取网页控制台链接' },
  set: {
    en: 'Set your name, language, timezone, verbosity or model',
    ko: '내 name, language, timezone, verbosity, model 설정',
    zh: '设置你的 name、language、timezone、verbosity 或 model',
  },
  export: { en: 'Get a copy of your data', ko: '내 데이터 내려받기', zh: '导出你的数据' },
  erase: { en: 'Erase your data', ko: '내 데이터 삭제', zh: '清除你的数据' },
} satisfies Record<string, LocalizedText>;
