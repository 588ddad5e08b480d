import type { LocalizedText } from './localized-text.ts';

export const describeDeadLetter = (requestId: string): LocalizedText => ({
  en: `That message was not answered, because the server stopped unexpectedly each time it was processed. You can keep chatting. To have it retried, give the operator this reference: ${requestId}`,
  ko: `이 메시지를 처리할 때마다 서버가 예기치 않게 중단되어 답변하지 못했습니다. 대화는 계속할 수 있습니다. 다시 처리하려면 운영자에게 이 참조 번호를 알려 주세요: ${requestId}`,
  zh: `每次处理这条消息时服务器都意外停止，因此未能回复。你可以继续对话。如需重试，请把这个编号告知运营者：${requestId}`,
});
