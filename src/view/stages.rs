//! A stage's status in words.

use tidegate_api::{StageState, StageStatus, StageWait};

/// How far its commit has come.
pub fn state_text(stage: &StageStatus) -> String {
    let mut text = format!("{:?}", stage.state);
    if stage.state == StageState::Soaking && stage.message.is_empty() {
        text += &format!(" until {}", stage.soak_until);
    }
    if stage.held {
        text += ", held";
    }
    if !stage.message.is_empty() {
        text += &format!(": {}", stage.message);
    }
    text
}

/// Which commit waits for the stage, and for what. Empty if none does.
pub fn next_text(stage: &StageStatus) -> String {
    let awaited = match stage.waits_for {
        None => return String::new(),
        Some(StageWait::PreviousStage) => "the stage before",
        Some(StageWait::Approval) => "`tidegate promote`",
        Some(StageWait::PresentCommit) => "the present commit to finish",
    };
    format!("{:.12} waits for {awaited}", stage.next_commit)
}
