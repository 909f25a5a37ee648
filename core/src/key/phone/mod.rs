//! Phone numbers.
//!
//! A number needs only a possible length, so that ranges newer than the metadata still match. Whether
//! its range is assigned only decides between readings of digits that have no plus sign.

mod plan;
mod written;

use std::borrow::Cow;
use std::fmt::Write;

use plan::Plan;
use written::Written;

use super::{Invalid, Region, cell};

const NEEDS_REGION: Invalid = "national form without region";
const IMPOSSIBLE: Invalid = "wrong number of digits for the country";
const AMBIGUOUS: Invalid = "national or international; add + and country code";

/// Nearly every country's national numbers are shorter, so fewer digits prove nothing about the country.
const SHORTEST_WITHOUT_PLUS: usize = 11;

/// What people type for a number, unless it is one where they live.
const COUNTING: [&str; 2] = ["1234567890", "123456789"];

/// A plus sign, the calling code and the national significant number.
pub fn e164(value: &str, region: Option<Region>, out: &mut String) -> Result<(), Invalid> {
    out.push('+');
    digits(value, region, out)
}

/// The same without the plus sign, as Meta hashes it.
pub fn digits(value: &str, region: Option<Region>, out: &mut String) -> Result<(), Invalid> {
    let written = Written::parse(value)?;
    let number = match region.and_then(Plan::of_region) {
        _ if written.has_plus => international(&written.digits, &written)?,
        Some(home) => dialled_from(home, &written)?,
        None => from_anywhere(&written).ok_or(NEEDS_REGION)?,
    };
    if number.is_placeholder() {
        return Err(cell::PLACEHOLDER);
    }
    let (before, nine, after) = number.around_mobile_nine();
    write!(out, "{}{before}{nine}{after}", number.plan.code).map_err(|_| IMPOSSIBLE)
}

/// The placeholders whose hashes are looked for: bare, and after each calling code with and without a plus sign.
pub fn fillers() -> impl Iterator<Item = String> {
    let runs = |length: usize| ('0'..='9').map(move |digit| digit.to_string().repeat(length));
    let mut fillers: Vec<_> = (7..=12).flat_map(runs).chain(COUNTING.map(str::to_owned)).collect();
    for plan in (1..1000).filter_map(Plan::of_code) {
        let counting = COUNTING.map(str::to_owned);
        let nationals = plan.lengths().filter(|length| (7..=11).contains(length)).flat_map(runs);
        for national in nationals.chain(counting.into_iter().filter(|_| plan.code == 1)) {
            fillers.push(format!("{}{national}", plan.code));
        }
        // What is left when a calling code is put before a blank.
        fillers.push(plan.code.to_string());
    }
    fillers.into_iter().flat_map(|digits| [format!("+{digits}"), digits])
}

struct Number<'a> {
    plan: &'static Plan,
    national: Cow<'a, str>,
}

impl Number<'_> {
    fn is_assigned(&self) -> bool {
        self.plan.is_assigned(&self.national)
    }

    fn is_placeholder(&self) -> bool {
        let digits = self.national.as_bytes();
        digits.windows(2).all(|pair| pair[0] == pair[1])
            || (COUNTING.contains(&&*self.national) && !self.is_assigned())
    }

    /// The national number, cut where it lacks the 9 that two countries write in mobile numbers, and that 9.
    fn around_mobile_nine(&self) -> (&str, &str, &str) {
        let place = match (self.plan.code, self.national.as_bytes()) {
            // Argentina dials it only from abroad, and gives no landline the ten digits of a mobile.
            (54, digits @ [b'1'..=b'3', ..]) if digits.len() == 10 => 0,
            // Brazil put it after the area code of every mobile number, and address books keep the old ones.
            (55, digits @ [b'1'..=b'9', b'1'..=b'9', b'6'..=b'9', ..]) if digits.len() == 10 => 2,
            _ => return (&self.national, "", ""),
        };
        let (before, after) = self.national.split_at(place);
        (before, "9", after)
    }
}

/// Reads digits that begin with a calling code.
fn international<'a>(digits: &'a str, written: &Written) -> Result<Number<'a>, Invalid> {
    let (plan, rest) = Plan::of_number(digits).ok_or("unknown country code")?;
    let rest = match (plan.code, rest.split_at_checked(1)) {
        // Mexico has dropped the 1 before mobile numbers, but address books have not.
        (52, Some(("1", number))) if number.len() == 10 => number,
        // Italy keeps its zero from abroad, however it is written.
        (_, Some(("0", number))) if written.has_optional_zero && !plan.is_assigned(rest) => number,
        _ => rest,
    };
    Ok(Number { plan, national: significant(plan, rest)? })
}

/// Drops a trunk prefix left after the calling code, as in +44 020. What this returns, it would keep.
fn significant<'a>(plan: &Plan, digits: &'a str) -> Result<Cow<'a, str>, Invalid> {
    let possible = plan.is_possible(digits);
    let fits = |number: &str| plan.is_possible(number) && plan.has_shape(number);
    match plan.after_trunk(digits) {
        Some(rest) if !fits(digits) && (fits(&rest) || !possible && plan.is_possible(&rest)) => {
            if fits(&rest) || plan.after_trunk(&rest).is_none() { Ok(rest) } else { Err(IMPOSSIBLE) }
        }
        _ if possible => Ok(digits.into()),
        _ => Err(IMPOSSIBLE),
    }
}

/// Reads digits without a plus sign as someone in `home` may have meant them.
fn dialled_from<'a>(home: &'static Plan, written: &'a Written) -> Result<Number<'a>, Invalid> {
    let digits = written.digits.as_str();
    if let Some(number) = home.after_exit(digits).and_then(|rest| international(rest, written).ok()) {
        // Where the exit code goes on to name a carrier, 0044 also reads as 004 and another country.
        return match after_00(written) {
            Some(other) => only_assigned(number, other),
            None => Ok(number),
        };
    }
    let national = national(home, written);
    let Some(abroad) = with_own_code(home, written).or_else(|| from_anywhere(written)) else {
        return national.and_then(|number| without_doubled_code(number, digits));
    };
    let Ok(national) = national else { return Ok(abroad) };
    if abroad.plan.code == home.code {
        // Germany and Indonesia have area codes like their calling code, but hardly such long numbers.
        if digits.len() >= SHORTEST_WITHOUT_PLUS && abroad.is_assigned() {
            return Ok(abroad);
        }
    } else if national.is_assigned() && (national.national != digits || home.is_mobile(digits)) {
        // A trunk prefix or a mobile range is just what the region led us to expect.
        return Ok(national);
    }
    only_assigned(national, abroad)
}

/// Digits that begin with the calling code and are in no range of the country have probably lost a plus sign, or more.
fn without_doubled_code<'a>(number: Number<'a>, digits: &str) -> Result<Number<'a>, Invalid> {
    let begins_with_code = Plan::of_number(digits).is_some_and(|(plan, _)| plan.code == number.plan.code);
    let is_doubled = begins_with_code && number.national == digits && !number.is_assigned();
    if is_doubled && !number.is_placeholder() { Err(AMBIGUOUS) } else { Ok(number) }
}

fn national<'a>(home: &'static Plan, written: &'a Written) -> Result<Number<'a>, Invalid> {
    let digits = written.digits.as_str();
    let plan = Plan::of_code(home.code).unwrap_or(home);
    // Russia's 800 numbers begin with its trunk prefix.
    let is_prefix = |rest: &str| home.has_shape(rest) || !home.has_shape(digits);
    let number = match home.after_trunk(digits).filter(|rest| plan.is_possible(rest) && is_prefix(rest)) {
        Some(rest) => rest,
        None if home.may_lack_area_code(digits) => return Err("area code missing"),
        None => digits.into(),
    };
    // Read once more as after a plus sign, so that the two spellings cannot differ.
    let national = match number {
        Cow::Borrowed(number) => significant(plan, number)?,
        Cow::Owned(number) => significant(plan, &number)?.into_owned().into(),
    };
    Ok(Number { plan, national })
}

/// A number of the home country that has only lost its plus sign.
fn with_own_code<'a>(home: &Plan, written: &'a Written) -> Option<Number<'a>> {
    Plan::of_number(&written.digits).filter(|(plan, _)| plan.code == home.code)?;
    let number = international(&written.digits, written).ok()?;
    let whole = !home.may_lack_area_code(&number.national);
    (whole || (written.digits.len() >= 9 && number.is_assigned())).then_some(number)
}

/// Reads digits without a plus sign where they show for themselves that they are international.
fn from_anywhere(written: &Written) -> Option<Number<'_>> {
    let digits = written.digits.as_str();
    if digits.starts_with("00") {
        return after_00(written);
    }
    // North America's exit code is also how numbers in Leeds and São Paulo begin, so it proves nothing.
    let rest = digits.strip_prefix("011").unwrap_or(digits);
    let (_, national) = Plan::of_number(rest).filter(|_| rest.len() >= SHORTEST_WITHOUT_PLUS)?;
    // Whoever groups the digits sets the calling code apart: 138 1234 5678 is Chinese, not +1 381.
    let code_end = digits.len() - national.len();
    if ![digits.len(), code_end, digits.len() - rest.len()].contains(&written.first_group) {
        return None;
    }
    let number = international(rest, written).ok().filter(Number::is_assigned)?;
    (!is_long_national_form(digits)).then_some(number)
}

fn after_00(written: &Written) -> Option<Number<'_>> {
    international(written.digits.strip_prefix("00")?, written).ok()
}

/// Brazil's mobile numbers, and Russia's numbers with their trunk prefix, have eleven digits.
///
/// A leading 1 is exempt: China's mobile numbers cover nearly all of North America's, so the choice is
/// between refusing every `14155550100` and none, and Google and UID2 both accept them.
fn is_long_national_form(digits: &str) -> bool {
    let assigned_in = |code, number| Plan::of_code(code).is_some_and(|plan| plan.is_assigned(number));
    digits.len() == 11
        && !digits.starts_with('1')
        && (assigned_in(55, digits) || digits.strip_prefix('8').is_some_and(|rest| assigned_in(7, rest)))
}

fn only_assigned<'a>(one: Number<'a>, other: Number<'a>) -> Result<Number<'a>, Invalid> {
    if one.plan.code == other.plan.code && one.national == other.national {
        return Ok(one);
    }
    match (one.is_assigned(), other.is_assigned()) {
        (true, false) => Ok(one),
        (false, true) => Ok(other),
        _ => Err(AMBIGUOUS),
    }
}
