//! Carries out the control decisions on a Store.
