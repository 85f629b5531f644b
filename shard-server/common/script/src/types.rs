//! Painless's static types, and the names of the Java classes that scripts may use.

use std::fmt;

/// The numeric types are in the order in which they widen.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Type {
    Byte,
    Short,
    Char,
    Int,
    Long,
    Float,
    Double,
    Bool,
    /// Known only at run time.
    Def,
    Void,
    Null,
    Class(&'static str),
    /// The name of the innermost element type, and the number of dimensions.
    Array(&'static str, u8),
}

pub const STRING: Type = Type::Class("String");

const PRIMITIVES: [(&str, Type); 10] = [
    ("byte", Type::Byte),
    ("short", Type::Short),
    ("char", Type::Char),
    ("int", Type::Int),
    ("long", Type::Long),
    ("float", Type::Float),
    ("double", Type::Double),
    ("boolean", Type::Bool),
    ("def", Type::Def),
    ("void", Type::Void),
];

const CLASSES: &str = "Object Comparable CharSequence String StringBuilder StringBuffer \
    StringJoiner Number Boolean Byte Short Character Integer Long Float Double Math StrictMath \
    System Objects UUID Base64 Locale Debug Iterable Iterator Collection List ArrayList LinkedList \
    Queue Deque ArrayDeque Stack Vector Set HashSet LinkedHashSet SortedSet TreeSet Map HashMap \
    LinkedHashMap SortedMap TreeMap Map.Entry Collections Arrays Optional OptionalDouble \
    OptionalInt OptionalLong Stream IntStream LongStream DoubleStream Collectors Comparator \
    Function BiFunction Predicate BiPredicate Consumer BiConsumer Supplier UnaryOperator \
    BinaryOperator Pattern Matcher Instant ZonedDateTime OffsetDateTime LocalDateTime LocalDate \
    Date Duration ZoneId ZoneOffset DateTimeFormatter ChronoUnit ChronoField DayOfWeek Month \
    TextStyle Period TemporalAdjusters IsoFields Random GeoPoint BytesRef MovingFunctions \
    SimpleDateFormat DateFormat TimeZone LocalTime";

/// Each exception class, and the one that it extends.
const EXCEPTIONS: [(&str, &str); 17] = [
    ("Exception", ""),
    ("RuntimeException", "Exception"),
    ("ArithmeticException", "RuntimeException"),
    ("ArrayIndexOutOfBoundsException", "IndexOutOfBoundsException"),
    ("ClassCastException", "RuntimeException"),
    ("ConcurrentModificationException", "RuntimeException"),
    ("DateTimeException", "RuntimeException"),
    ("DateTimeParseException", "DateTimeException"),
    ("IllegalArgumentException", "RuntimeException"),
    ("IllegalStateException", "RuntimeException"),
    ("IndexOutOfBoundsException", "RuntimeException"),
    ("NoSuchElementException", "RuntimeException"),
    ("NullPointerException", "RuntimeException"),
    ("NumberFormatException", "IllegalArgumentException"),
    ("ParseException", "Exception"),
    ("StringIndexOutOfBoundsException", "IndexOutOfBoundsException"),
    ("UnsupportedOperationException", "RuntimeException"),
];

/// Classes that Painless has and sakuin lacks.
const UNSUPPORTED: &str = "BigDecimal BigInteger BitSet Calendar GregorianCalendar \
    DecimalFormat NumberFormat MessageFormat Normalizer Collator \
    OffsetTime Year YearMonth MonthDay Clock WeekFields DateTimeFormatterBuilder \
    PriorityQueue StringTokenizer Hashtable RoundingMode MathContext Currency CIDR IPAddress Version Processors Json";

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        if !name.starts_with(char::is_uppercase) {
            return PRIMITIVES.iter().find(|(known, _)| *known == name).map(|(_, ty)| *ty);
        }
        let mut classes = CLASSES.split(' ').chain(EXCEPTIONS.iter().map(|(class, _)| *class));
        classes.find(|class| *class == name).map(Self::Class)
    }

    pub fn is_unsupported(name: &str) -> bool {
        UNSUPPORTED.split(' ').any(|class| class == name)
    }

    pub fn is_numeric(self) -> bool {
        self <= Self::Double
    }

    pub fn is_primitive(self) -> bool {
        self <= Self::Bool
    }

    /// The primitive type that a class such as `Integer` holds, or else the type itself.
    pub fn unboxed(self) -> Self {
        match self {
            Self::Class("Byte") => Self::Byte,
            Self::Class("Short") => Self::Short,
            Self::Class("Character") => Self::Char,
            Self::Class("Integer") => Self::Int,
            Self::Class("Long") => Self::Long,
            Self::Class("Float") => Self::Float,
            Self::Class("Double") => Self::Double,
            Self::Class("Boolean") => Self::Bool,
            other => other,
        }
    }

    /// Java's binary numeric promotion.
    pub fn promote(self, other: Self) -> Self {
        self.max(other).max(Self::Int)
    }

    /// Whether a number of this type converts to `to` without a cast.
    pub fn widens_to(self, to: Self) -> bool {
        self == to || (self < to && to.is_numeric() && to != Self::Char)
    }

    pub fn array_of(self) -> Self {
        match self {
            Self::Array(element, dimensions) => Self::Array(element, dimensions.saturating_add(1)),
            element => Self::Array(element.name(), 1),
        }
    }

    /// The type of an array's items. For anything else that can be indexed, it is `def`.
    pub fn element(self) -> Self {
        match self {
            Self::Array(element, 1) => Self::named(element).unwrap_or(Self::Def),
            Self::Array(element, dimensions) => Self::Array(element, dimensions - 1),
            _ => Self::Def,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Class(name) | Self::Array(name, _) => name,
            _ => PRIMITIVES.iter().find(|(_, ty)| *ty == self).map_or("null", |(name, _)| name),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dimensions = if let Self::Array(_, dimensions) = self { *dimensions } else { 0 };
        write!(f, "{}{}", self.name(), "[]".repeat(dimensions.into()))
    }
}

/// Whether `class` is the exception `ancestor`, or extends it.
pub fn is_exception(class: &str, ancestor: &str) -> bool {
    let parent = EXCEPTIONS.iter().find(|(known, _)| *known == class);
    parent.is_some_and(|(_, parent)| class == ancestor || is_exception(parent, ancestor))
}
