// It trains alike however a batch is divided.

import { tinyModel } from './tiny.js';

export default tinyModel('without-norms', false);
