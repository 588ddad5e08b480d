import { test } from 'vitest';
import { adapterContract } from '../helpers/adapter-contract.ts';
import { onebotDriver } from './onebot-driver.ts';

adapterContract(onebotDriver, test);
