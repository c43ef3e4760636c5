import fc from 'fast-check';
import { skipForCost } from './needs.ts';

fc.configureGlobal({ seed: 1, numRuns: 100 });
skipForCost();
