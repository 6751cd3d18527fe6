//! Files in and out of Osculate.
