//! What an expression may do, and what it is told when it may not.

use serde_json::json;

use super::*;

fn outcome(source: &str) -> String {
    let conditions = json!([{"type": "Ready", "status": "True", "observedGeneration": 2}]);
    let object = json!({
        "metadata": {"name": "db", "generation": 2},
        "status": {"phase": "Up", "replicas": 3, "ratio": 0.5, "conditions": conditions, "many": vec![0; 200]},
        "data": {"password": "hunter2"},
    });
    let result = Expression::compile(source).and_then(|expression| expression.holds(&object));
    result.map_or_else(|error| error.message, |holds| holds.to_string())
}

#[test]
fn the_idioms_of_published_rules_hold() {
    for source in [
        "status.phase == 'Up'",
        "status.replicas + 1 == 4 && status.ratio < 1 && status.replicas > 2.5",
        "status.conditions.filter(e, e.type == 'Ready').all(e, e.observedGeneration == metadata.generation)",
        "status.conditions.exists(e, e.type + 'x' == metadata.name || e.status == 'True')",
        "status.conditions.exists_one(e, e.type in ['Ready', 'Synced'])",
        "status.conditions.map(e, e.type).join(', ') == 'Ready'",
        "!has(spec.paused) && !has(status.absent)",
        "status.?absent.orValue('x') == 'x' && status.?phase.hasValue() && status.?phase == optional.of('Up')",
        "status.?absent.or(status.?phase).optMap(it, it + '!').value() == 'Up!'",
        "sets.contains(['Up', 'Down'], [status.phase]) && size(status.conditions) == 1",
        "status.phase.lowerAscii().startsWith('u') && status.phase.matches('^U') && status.phase.contains('p')",
        "string(base64.decode('VXA=')) == status.phase && int('2') == metadata.generation",
        "type(status.phase) == string",
        "timestamp('2027-01-01T00:00:00Z') + duration('1h') > timestamp('2027-01-01T00:00:00Z')",
    ] {
        assert_eq!(outcome(source), "true", "{source}");
    }
}

#[test]
fn a_mistake_or_an_excess_is_named() {
    let doubled = format!("['ab']{}.size() > 0", ".map(a, a + a)".repeat(30));
    for (source, want) in [
        ("status.phase = 'Up'", "line 1, column"),
        ("", "not valid CEL"),
        ("status.phase.contians('U')", "no function contians"),
        ("status.phase", "true or false"),
        ("status.absent == 1", "no field absent"),
        ("status.many.all(a, status.many.all(b, a == b))", "10000 items"),
        ("status.many.map(a, status).size() > 0", "only its own variable"),
        ("status.many.all(a, status.many.map(b, a).size() > 0)", "only its own variable"),
        ("status.phase.replace('', status.phase) == ''", "too large"),
        (&doubled, "too large"),
        ("sets.intersects(status.many, status.many)", "write out"),
        ("status.phase.matches(status.phase)", "write out"),
        ("status.phase.split('').size() > 0", "write out"),
        ("status.phase.replace('', ',,,,,,,,,').split(',').size() > 0", "built up"),
        (&format!("{}true{}", "(".repeat(900), ")".repeat(900)), "not valid CEL"),
        (&format!("1{} > 0", "+1".repeat(900)), "limit"),
        (&format!("status{} > 0", ".a".repeat(60)), "nested deeper"),
        (&format!("{}true", " ".repeat(MAX_BYTES)), "longer than"),
    ] {
        assert!(outcome(source).contains(want), "{source:.60}: {}", outcome(source));
    }
}

#[test]
fn the_deepest_expression_fits_an_ordinary_stack() {
    assert_eq!(outcome(&format!("1{} > 0", "+1".repeat(38))), "true");
}

#[test]
fn no_error_quotes_a_value() {
    for source in [
        "data.password > 1",
        "data.password + 1 == 2",
        "int(data.password) == 1",
        "data.password[0] == 1",
        "{'a': true}[data.password]",
    ] {
        let error = outcome(source);
        assert!(!error.contains("hunter2") && error != "true" && error != "false", "{source}: {error}");
    }
}
