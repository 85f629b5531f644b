//! Scripts and what they give. OpenSearch 3.5 gives the same for those in `recorded.txt`.

use crate::batch::{Batch, Column, Documents, Kind};
use crate::{Constant, Context, Date, Inputs, NoInputs, Object, Result, Runner, Script, Value};

fn runner(source: &str, context: Context) -> Result<Runner> {
    let list = Constant::List(vec![Constant::Integer(1), Constant::Integer(2)]);
    let params = vec![("i".to_owned(), Constant::Integer(1)), ("l".to_owned(), list)];
    Runner::new(&Script { source: source.into(), context, params }, Default::default())
}

fn run(source: &str) -> Result<String> {
    let mut runner = runner(source, Context::Plain)?;
    runner.run(&mut NoInputs(0))?.to_text(runner.heap())
}

#[test]
fn scripts_give_what_opensearch_gives() {
    let wrong = include_str!("recorded.txt").lines().filter_map(|line| {
        let (source, expected) = line.rsplit_once("  => ").unwrap();
        let actual = run(source).unwrap_or_else(|error| format!("! {}", error.kind()));
        (actual != expected)
            .then(|| format!("{line}\n    but got {actual} {:?}\n", run(source).err()))
    });
    assert_eq!(wrong.collect::<String>(), "");
}

#[test]
fn endless_or_growing_scripts_are_stopped() {
    for (source, reason) in [
        ("while (true) {}", "executed in a loop"),
        ("try { while (true) {} } catch (Exception e) { return 1 }", "executed in a loop"),
        ("String s = 'x'; while (true) { s += s }", "bytes of memory"),
        ("def l = [1]; while (true) { l.addAll(l) }", "bytes of memory"),
        (
            "def s = 'x'.repeat(100000); def l = []; while (true) { l.add(s + 1) }",
            "bytes of memory",
        ),
        ("def b = new StringBuilder('x'); while (true) { b.append(b) }", "bytes of memory"),
        ("def l = []; while (true) { l = [l] }", "bytes of memory"),
        ("new int[100000][100000]", "bytes of memory"),
        ("int f(int x) { f(x + 1) } f(1)", "nest too deeply"),
        ("def l = []; l.add(l); l.toString()", "self-referencing"),
        ("def a = [], b = []; a.add(a); b.add(b); a == b", "nested too deeply"),
    ] {
        let error = run(source).expect_err(source);
        assert!(error.reason().contains(reason), "{source}: {error}");
    }
    for source in [
        "int f(int x) { x > 40 ? 1 : f(x + 1) + f(x + 1) } f(1)",
        "def l = ['x']; for (int i = 0; i < 60; i++) { l = [l, l] } l.toString()",
        "'a'.repeat(40) ==~ /(a*)*\\1b/",
    ] {
        let mut runner = runner(source, Context::Plain).unwrap();
        runner.limit_steps(100_000);
        let error = runner.run(&mut NoInputs(0)).err().unwrap();
        assert!(error.reason().contains("steps"), "{source}: {error}");
    }
}

#[test]
fn garbage_does_not_count_as_memory() {
    let source = "String s = ''; for (int i = 0; i < 3000; i++) { s += '0123456789'; def l = new int[1000] } s.length()";
    assert_eq!(run(source).unwrap(), "30000");
}

#[test]
fn deep_scripts_are_refused_and_the_deepest_allowed_fit_the_stack() {
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "1" + &close.repeat(depth);
    for (open, close) in
        [("(", ")"), ("[", "]"), ("-(", ")"), ("1+", ""), ("if(true){", "}"), ("", ".toString()")]
    {
        assert!(run(&nested(open, close, 3000)).is_err(), "{open}");
        let deepest = (1..300).rev().find(|depth| run(&nested(open, close, *depth)).is_ok());
        assert!(deepest >= Some(30), "{open}");
    }
    let sum = "+1".repeat(250);
    assert!(run(&format!("int f(int x) {{ f(x){sum} }} f(1)")).is_err());
}

#[test]
fn an_error_has_its_line_and_column() {
    let source = "int x = 1;\n  x += 'é'.length() / 0;\nx";
    let location = run(source).unwrap_err().locate(source).unwrap();
    assert_eq!((location.line, location.column, location.offset), (2, 21, 31));
    assert_eq!(location.excerpt, ["  x += 'é'.length() / 0;", "                    ^---- HERE"]);
}

/// Splices the recorded scripts together at random, which reaches far more than random bytes do.
#[test]
fn mutated_scripts_do_not_panic() {
    let lines = include_str!("recorded.txt").lines();
    let sources: Vec<Vec<_>> = lines
        .map(|line| {
            line.split("  => ")
                .next()
                .unwrap()
                .split_inclusive(|c: char| !c.is_alphanumeric())
                .collect()
        })
        .collect();
    let rounds = std::env::var("SCRIPT_MUTATIONS").map_or(20_000, |it| it.parse().unwrap());
    let (mut random, mut succeeded) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..rounds {
        let mut parts = random.choice(&sources).unwrap().clone();
        for _ in 0..random.usize(1..3) {
            let (at, other) = (random.usize(..parts.len()), random.choice(&sources).unwrap());
            let ending = parts[at].chars().last();
            parts[at] = random
                .choice(other.iter().filter(|it| it.chars().last() == ending).collect::<Vec<_>>())
                .unwrap_or(&parts[at]);
        }
        let source = parts.concat();
        let run = || {
            let mut runner = runner(&source, Context::Plain)?;
            runner.limit_steps(20_000);
            runner.run(&mut NoInputs(0))?.to_text(runner.heap())
        };
        succeeded += usize::from(std::panic::catch_unwind(run).expect(&source).is_ok());
    }
    assert!(succeeded > rounds / 10);
}

/// Documents with a whole number `n` and a real `x`, either of which may be missing.
struct Rows(Vec<[Option<f64>; 2]>, Vec<String>, usize);

impl Rows {
    fn value(&self, field: &str, row: usize) -> Option<Value> {
        let [n, x] = self.0[row];
        if field == "n" { n.map(|it| Value::Long(it as i64)) } else { x.map(Value::Double) }
    }
}

impl Inputs for Rows {
    fn now_ms(&self) -> i64 {
        0
    }

    fn doc_values(&mut self, field: &str, values: &mut Vec<Value>) -> Result<()> {
        values.extend(self.value(field, self.2));
        Ok(())
    }
}

impl Documents for Rows {
    fn values(&mut self, field: usize, _: usize, values: &mut [u64]) -> Result<()> {
        for (row, bits) in values.iter_mut().enumerate() {
            match self.value(&self.1[field], row) {
                Some(Value::Long(number)) => *bits = number as u64,
                Some(number) => *bits = number.double()?.to_bits(),
                None => {}
            }
        }
        Ok(())
    }

    fn counts(&mut self, field: usize, counts: &mut [u64]) -> Result<()> {
        (0..)
            .zip(counts)
            .for_each(|(row, it)| *it = self.value(&self.1[field], row).is_some().into());
        Ok(())
    }

    fn scores(&mut self, scores: &mut [u64]) {
        scores.fill(1.5f64.to_bits());
    }
}

fn arithmetic(random: &mut fastrand::Rng, depth: u32) -> String {
    let leaves = "doc['n'].value doc['x'].value doc['n'].size() _score params.i 0 3 2147483647 7L 0.1f 2.5 v w";
    let forms = "(A+B) (A-B) (A*B) (A/B) (A%B) (-(A)) (int)(A) (long)(A) (float)(A) Math.max(A,B) Math.log(A) \
        Math.round(A) Math.pow(A,B) saturation(A,B) sigmoid(A,B,2) decayNumericGauss(1,2,0,0.5,A) \
        (A<B?A:B) (doc['n'].empty||A==B?1:B) (!doc['x'].empty&&A>=B?A:0.5f)";
    let choices: Vec<_> = if depth == 0 { leaves } else { forms }.split_whitespace().collect();
    let form = random.choice(choices).unwrap();
    let mut inner = || {
        if depth == 0 {
            String::new()
        } else {
            let depth = random.u32(..depth);
            arithmetic(random, depth)
        }
    };
    form.replace('A', &inner()).replace('B', &inner())
}

#[test]
fn a_batch_gives_what_the_interpreter_gives() {
    let numbers = [None, Some(0.0), Some(-3.0), Some(7.5), Some(4e12)];
    let rows: Vec<_> = numbers.iter().flat_map(|n| numbers.map(|x| [*n, x])).collect();
    let (mut random, mut computed) = (fastrand::Rng::with_seed(2), [0; 5]);
    for round in 0..2000 {
        let [a, b, c, d, e] = [1, 1, 2, 2, 3].map(|depth| arithmetic(&mut random, depth));
        let own = "def v = 1; long w = 2;";
        let source = match round % 5 {
            0 | 1 => format!(
                "{own} if ({a} > 1) {{ v = {b}; w *= {c} }} else if (v < {b}) {{ return {d} }} {e}"
            ),
            2 => format!(
                "{own} for (int i = 0; i < 3; i++) {{ if (i == 1) {{ v = {a} }} else if ({b} > i) {{ w += i }} \
                 if ({a} < -i) {{ return i }} }} {c} + v + w"
            ),
            3 => format!(
                "def f(def v, long w) {{ if (v > w) {{ w++; return v / w }} v < 0 ? w : v }} \
                 {own} if ({a} > 0) {{ w = 5; v = f({b}, w) }} f({c}, w) / 2 + v + w"
            ),
            _ => format!(
                "{own} for (def it : params.l) {{ w *= it }} [{a}, {b}, w][(int) {c} % 4] / 2 + [v, {d}][-1]"
            ),
        };
        let mut runner = runner(&source, Context::Score).unwrap();
        let is_dense = random.bool();
        let column_of = |field: &str| {
            Some(Column {
                kind: if field == "n" { Kind::Long } else { Kind::Double },
                is_dense,
                max_values: 1,
            })
        };
        let Some(mut batch) = Batch::compile(&mut runner, &column_of, Kind::Double) else {
            continue;
        };
        let kept = rows.iter().filter(|row| !is_dense || !row.contains(&None));
        let mut rows = Rows(kept.copied().collect(), batch.fields().to_vec(), 0);
        let (results, fails) = batch.run(rows.0.len(), &mut rows).unwrap();
        for row in (0..results.len()).filter(|row| fails.is_none_or(|it| it[*row] == 0)) {
            rows.2 = row;
            runner.set("_score", Value::Double(1.5));
            let expected = runner.run(&mut rows).and_then(|it| it.double()).expect(&source);
            assert_eq!(
                format!("{:?}", f64::from_bits(results[row])),
                format!("{expected:?}"),
                "{source} {row}"
            );
            computed[round % 5] += 1;
        }
    }
    assert!(computed.iter().all(|count| *count > 2000), "{computed:?}");
}

#[test]
fn a_batch_reads_the_fields_of_dates_as_the_interpreter_does() {
    struct Dates(Vec<i64>, usize);
    impl Inputs for Dates {
        fn now_ms(&self) -> i64 {
            0
        }

        fn doc_values(&mut self, _: &str, values: &mut Vec<Value>) -> Result<()> {
            values.push(Object::Date(Date::utc(i128::from(self.0[self.1]) * 1_000_000)).into());
            Ok(())
        }
    }
    impl Documents for Dates {
        fn values(&mut self, _: usize, _: usize, values: &mut [u64]) -> Result<()> {
            values.iter_mut().zip(&self.0).for_each(|(bits, millis)| *bits = *millis as u64);
            Ok(())
        }

        fn counts(&mut self, _: usize, counts: &mut [u64]) -> Result<()> {
            counts.fill(1);
            Ok(())
        }

        fn scores(&mut self, _: &mut [u64]) {}
    }
    let mut random = fastrand::Rng::with_seed(3);
    let usual = (0..200).map(|_| random.i64(-4_000_000_000_000..4_000_000_000_000));
    let mut dates = Dates(usual.chain([i64::MAX]).collect(), 0);
    let zones = [
        "",
        ".withZoneSameInstant(ZoneId.of('America/New_York'))",
        ".toInstant().atZone(ZoneOffset.ofHours(9))",
    ];
    let getters = "hour getYear() monthValue month.value dayOfYear dayOfWeek.value nano \
        getDayOfWeekEnum().getValue() weekOfWeekyear millisOfDay get(IsoFields.QUARTER_OF_YEAR)";
    let getters = getters.split(' ').map(|getter| format!("date.{getter} * 1000000007"));
    let others = [
        "date.dayOfWeekEnum == DayOfWeek.MONDAY || Month.MAY != date.month ? date.hour : -1",
        "date.isAfter(doc['d'].value.minusHours(3)) ? date.year << 29 >>> 2L : 0",
        "date.toInstant().plusSeconds(5).isBefore(Instant.ofEpochMilli(0)) ? date.millis >> 67 : 0",
        "ChronoUnit.WEEKS.between(doc['d'].value.plusDays(9), ZonedDateTime.parse('2001-02-03T04:05:06Z'))",
    ];
    let uses = Vec::from_iter(getters.chain(others.map(String::from)));
    for (zone, usage) in zones.iter().flat_map(|zone| uses.iter().map(move |it| (zone, it))) {
        let source = format!("def date = doc['d'].value{zone}; {usage}");
        let mut runner = runner(&source, Context::Score).unwrap();
        let column_of = |_: &str| Some(Column { kind: Kind::Date, is_dense: false, max_values: 1 });
        let mut batch = Batch::compile(&mut runner, &column_of, Kind::Double).expect(&source);
        let (results, fails) = batch.run(dates.0.len(), &mut dates).unwrap();
        let (last, fails) = fails.unwrap().split_last().unwrap();
        assert!(*last != 0 && fails.iter().all(|it| *it == 0), "{source}");
        for (row, bits) in results[..fails.len()].iter().enumerate() {
            dates.1 = row;
            let expected = runner.run(&mut dates).and_then(|it| it.double()).unwrap();
            assert_eq!(f64::from_bits(*bits), expected, "{source} {row}");
        }
    }
}

#[test]
fn a_script_that_is_too_much_work_to_compile_is_left_to_the_interpreter() {
    let compiles = |items: usize| {
        let source = format!(
            "def x = doc['n'].value; def l = [x{}]; def m; \
             for (int i = 0; i < 100; i++) {{ m = l[0] }} m",
            ", x".repeat(items)
        );
        let column_of = |_: &str| Some(Column { kind: Kind::Long, is_dense: true, max_values: 1 });
        let mut runner = runner(&source, Context::Score).unwrap();
        Batch::compile(&mut runner, &column_of, Kind::Double).is_some()
    };
    assert_eq!([10, 1000].map(compiles), [true, false]);
}
