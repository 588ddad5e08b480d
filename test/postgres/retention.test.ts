import '../app/retention.test.ts';
import '../app/cli/queue.test.ts';
