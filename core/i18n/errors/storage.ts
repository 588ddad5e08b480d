import { defineRefusal } from '../refusal.ts';

export const createStorageQuotaError = defineRefusal('limit', 'storage_quota', (quotaBytes: number) => ({
  en: `That would exceed this workspace's storage quota (limits.storage_bytes = ${quotaBytes}), so it was not saved. Remove documents or memories, or ask the operator to raise the quota.`,
  ko: `워크스페이스의 저장 용량 한도(limits.storage_bytes = ${quotaBytes})를 넘게 되어 저장하지 않았습니다. 문서나 기억을 삭제하거나 운영자에게 한도를 늘려 달라고 요청하세요.`,
  zh: `这会超出此工作区的存储配额（limits.storage_bytes = ${quotaBytes}），因此未保存。请删除一些文档或记忆，或请运营者提高配额。`,
}));

export const createMemoryShareError = defineRefusal('limit', 'memory_share', (shareBytes: number, percent: number) => ({
  en: `Your memories may take ${shareBytes} bytes (${percent}% of limits.storage_bytes), so that was not saved. Delete some with /forget first.`,
  ko: `한 사람의 기억은 ${shareBytes}바이트(limits.storage_bytes의 ${percent}%)까지만 저장할 수 있어 저장하지 않았습니다. 먼저 /forget으로 일부를 삭제하세요.`,
  zh: `你的记忆最多可占用 ${shareBytes} 字节（limits.storage_bytes 的 ${percent}%），因此未保存。请先用 /forget 删除一些。`,
}));

export const createSecretLimitError = defineRefusal('limit', 'too_many', (limit: number) => ({
  en: `A workspace can have ${limit} secrets. Remove one first.`,
  ko: `워크스페이스에는 시크릿을 ${limit}개까지 저장할 수 있습니다. 먼저 하나를 삭제하세요.`,
  zh: `每个工作区最多可保存 ${limit} 个密钥。请先删除一个。`,
}));

export const createBindingLimitError = defineRefusal('limit', 'too_many', (limit: number) => ({
  en: `A workspace can have ${limit} bound groups and teams. Unbind one first, or ask the operator to bind this one.`,
  ko: `워크스페이스에는 그룹과 팀을 ${limit}개까지 연결할 수 있습니다. 먼저 하나를 해제하거나 운영자에게 연결을 요청하세요.`,
  zh: `每个工作区最多可绑定 ${limit} 个群组和团队。请先解绑一个，或请运营者绑定。`,
}));

export const createProfileSizeError = defineRefusal('limit', 'profile_too_large', (limitBytes: number) => ({
  en: `A profile can take ${limitBytes} bytes, so that was not saved. Shorten some of its values first.`,
  ko: `프로필은 ${limitBytes}바이트까지만 저장할 수 있어 저장하지 않았습니다. 먼저 일부 값을 줄이세요.`,
  zh: `个人资料最多可占用 ${limitBytes} 字节，因此未保存。请先缩短其中一些值。`,
}));
