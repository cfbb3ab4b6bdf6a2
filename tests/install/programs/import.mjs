import { connect } from "fencepost";
import job from "./job.cjs";

await job(connect);
