import { defineRefusal } from '../refusal.ts';

export const createMemoryUnavailableError = defineRefusal('unavailable', 'memory_unavailable', () => ({
  en: "The database that holds this workspace's memories cannot be reached. Try again later, or tell the operator.",
  ko: '이 워크스페이스의 기억을 보관하는 데이터베이스에 연결할 수 없습니다. 나중에 다시 시도하거나 운영자에게 알려 주세요.',
  zh: '无法连接保存此工作区记忆的数据库。请稍后再试，或告知运营者。',
}));

export const createMemoryNotConfiguredError = defineRefusal('conflict', 'memory_not_set_up', () => ({
  en: 'Memory is not set up in this workspace. The operator must give the address of its database.',
  ko: '이 워크스페이스에는 기억 기능이 설정되어 있지 않습니다. 운영자가 데이터베이스 주소를 지정해야 합니다.',
  zh: '此工作区尚未设置记忆功能。需要运营者提供其数据库地址。',
}));

export const createIndexingInterruptedError = defineRefusal('unavailable', 'indexing_interrupted', () => ({
  en: 'Indexing was interrupted, and the document is unchanged. Add it again.',
  ko: '색인 작업이 중단되어 문서가 변경되지 않았습니다. 다시 추가해 주세요.',
  zh: '索引过程被中断，文档未作更改。请重新添加。',
}));

export const createIndexingQueueFullError = defineRefusal('unavailable', 'indexing_queue_full', (limit: number) => ({
  en: `This workspace's documents that wait for indexing would exceed the limit of ${limit} characters. Try again shortly.`,
  ko: `이 워크스페이스에서 색인을 기다리는 문서가 한도인 ${limit}자를 넘게 됩니다. 잠시 후 다시 시도해 주세요.`,
  zh: `此工作区等待索引的文档将超过 ${limit} 个字符的上限。请稍后再试。`,
}));
