mod conditions;
mod yaml;
