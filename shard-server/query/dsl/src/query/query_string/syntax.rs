//! The parser for `query_string`: turns the tokens of Lucene's query syntax into a tree of clauses.

use std::ops::Bound;

use sakuin_limits::{CLAUSES, QUERY_DEPTH};

use super::lexer::{Token, tokenize, unescape};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Conjunction {
    And,
    Or,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Modifier {
    Required,
    Prohibited,
}

#[derive(Debug, PartialEq)]
pub struct Clause {
    /// The operator written before the clause.
    pub conjunction: Option<Conjunction>,
    pub modifier: Option<Modifier>,
    pub field: Option<String>,
    pub body: Body,
    pub boost: f32,
}

#[derive(Debug, PartialEq)]
pub enum Body {
    Group(Vec<Clause>),
    /// Adjacent plain words. They are analyzed together, so that synonyms can span them.
    Words(String),
    Leaf(Leaf),
}

#[derive(Debug, PartialEq)]
pub enum Leaf {
    Term(String),
    Fuzzy { term: String, distance: String },
    Phrase { text: String, slop: Option<u32> },
    Prefix(String),
    Wildcard(String),
    Regexp(String),
    Range(Bound<String>, Bound<String>),
}

pub fn parse(text: &str) -> Result<Vec<Clause>, String> {
    let tokens = tokenize(text)?;
    let mut parser = Parser { rest: &tokens, clauses: 0 };
    let clauses = parser.clauses(0)?;
    if parser.rest.is_empty() { Ok(clauses) } else { Err("unexpected )".to_owned()) }
}

struct Parser<'a> {
    rest: &'a [Token<'a>],
    clauses: usize,
}

impl<'a> Parser<'a> {
    /// Consumes the next token if `read` returns `Some` for it.
    fn take<T>(&mut self, read: impl Fn(Token<'a>) -> Option<T>) -> Option<T> {
        let (&first, rest) = self.rest.split_first()?;
        read(first).inspect(|_| self.rest = rest)
    }

    fn clauses(&mut self, depth: usize) -> Result<Vec<Clause>, String> {
        if depth > QUERY_DEPTH.get() {
            return Err(format!("parentheses are nested deeper than {QUERY_DEPTH}"));
        }
        let mut clauses = Vec::new();
        while clauses.is_empty() || !matches!(self.rest, [] | [Token::Close, ..]) {
            self.clauses += 1;
            if self.clauses > CLAUSES.get() {
                return Err(format!("too many clauses: maxClauseCount is set to {CLAUSES}"));
            }
            clauses.push(match self.words()? {
                Some(words) => words,
                None => self.clause(clauses.is_empty(), depth)?,
            });
        }
        Ok(clauses)
    }

    /// Parses two or more consecutive terms as one clause. The last term is left out if the next
    /// token applies to it, as `:` and `AND` do.
    fn words(&mut self) -> Result<Option<Clause>, String> {
        let term = |token: &Token<'a>| if let Token::Term(t) = token { Some(*t) } else { None };
        let mut words: Vec<&str> = self.rest.iter().map_while(term).collect();
        if let Some(
            Token::Colon
            | Token::Wildcard("*")
            | Token::Tilde(_)
            | Token::Boost(_)
            | Token::And
            | Token::Or,
        ) = self.rest.get(words.len())
        {
            words.pop();
        }
        if words.len() < 2 {
            return Ok(None);
        }
        self.rest = &self.rest[words.len()..];
        let body = Body::Words(unescape(&words.join(" "))?);
        Ok(Some(Clause { conjunction: None, modifier: None, field: None, body, boost: 1.0 }))
    }

    fn clause(&mut self, is_first: bool, depth: usize) -> Result<Clause, String> {
        let conjunction = self.take(|token| match token {
            Token::And if !is_first => Some(Conjunction::And),
            Token::Or if !is_first => Some(Conjunction::Or),
            _ => None,
        });
        let modifier = self.take(|token| match token {
            Token::Plus => Some(Modifier::Required),
            Token::Not => Some(Modifier::Prohibited),
            _ => None,
        });
        let mut field = None;
        if let [Token::Term(name) | Token::Wildcard(name @ "*"), Token::Colon, rest @ ..] =
            self.rest
        {
            field = Some(unescape(name)?);
            self.rest = rest;
        }
        let token = self.take(Some).ok_or("the query ends too early")?;
        let (body, boost) = if token == Token::Open {
            let group = self.clauses(depth + 1)?;
            self.take(|token| (token == Token::Close).then_some(())).ok_or("a ) is missing")?;
            (Body::Group(group), self.boost())
        } else {
            let (early_tilde, boost) = (self.tilde(), self.boost());
            (Body::Leaf(leaf(token, early_tilde.or_else(|| self.tilde()))?), boost)
        };
        Ok(Clause { conjunction, modifier, field, body, boost })
    }

    fn boost(&mut self) -> f32 {
        self.take(|token| if let Token::Boost(b) = token { Some(b) } else { None }).unwrap_or(1.0)
    }

    fn tilde(&mut self) -> Option<&'a str> {
        self.take(|token| if let Token::Tilde(amount) = token { Some(amount) } else { None })
    }
}

fn leaf(token: Token, tilde: Option<&str>) -> Result<Leaf, String> {
    let bound = |bound: Bound<&str>| match bound {
        Bound::Included(text) => unescape(text).map(Bound::Included),
        Bound::Excluded(text) => unescape(text).map(Bound::Excluded),
        Bound::Unbounded => Ok(Bound::Unbounded),
    };
    Ok(match (token, tilde) {
        (Token::Term(term), None) => Leaf::Term(unescape(term)?),
        (Token::Term(term), Some(distance)) => {
            Leaf::Fuzzy { term: unescape(term)?, distance: distance.to_owned() }
        }
        (Token::Quoted(text), _) => {
            let slop = tilde.and_then(|slop| slop.parse::<f32>().ok()).map(|slop| slop as u32);
            Leaf::Phrase { text: unescape(text)?, slop }
        }
        (Token::Prefix(prefix), _) => Leaf::Prefix(unescape(prefix)?),
        (Token::Wildcard(pattern), _) => Leaf::Wildcard(pattern.to_owned()),
        (Token::Regexp(pattern), _) => Leaf::Regexp(pattern.to_owned()),
        (Token::Range(lower, upper), _) => Leaf::Range(bound(lower)?, bound(upper)?),
        _ => return Err("an operator stands where a term is expected".to_owned()),
    })
}
