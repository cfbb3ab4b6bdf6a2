"use strict";

const { connect } = require("fencepost");

require("./job.cjs")(connect);
