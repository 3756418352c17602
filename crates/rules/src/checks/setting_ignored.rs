use super::setting_line;
use crate::nccl::{Model, Plan, Standing};
use crate::{Basis, Finding, Owner, Severity};

pub fn judge(model: Model, _: &Plan) -> Vec<Finding> {
    let finding = |setting| {
        let reading = model.interpret(setting);
        let (name, value) = (&setting.winner.name, setting.winner.text()?);
        let verb = match reading.standing {
            Standing::Ignored => "is",
            Standing::Misread => "is read as",
            _ => return None,
        };
        let message = format!("{name}={value} {verb} {}.", reading.meaning);
        let finding = Finding::new(Severity::Warning, Owner::User, Basis::Predicted, message);
        Some(
            finding
                .about([name])
                .evidence(setting_line(model, name))
                .fix("Correct the value, or unset it."),
        )
    };
    model.settings.iter().filter_map(finding).collect()
}
