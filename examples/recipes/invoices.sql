-- The table of the fenced-writes and migration recipes.
CREATE TABLE invoices (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    billed_by bigint -- the token of the worker that billed it
);
