// One process runs all the tests, in this order, so that they share one fleet.

import "./selectors.js";
import "./views.js";
import "./team.js";
