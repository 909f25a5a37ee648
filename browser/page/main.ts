// The page: five steps, each shown once those before it are done.

import * as identity from "./steps/identity.js";
import * as list from "./steps/list.js";
import * as publisher from "./steps/publisher.js";
import * as request from "./steps/request.js";
import * as response from "./steps/response.js";

for (const step of [identity, publisher, list, request, response]) {
  step.start();
}
