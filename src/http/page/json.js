// Reading JSON without rounding the long numbers that a job's metadata may hold.

const tooLong = (value) => Number.isInteger(value) && !Number.isSafeInteger(value);

export const parseJson = (text) =>
  JSON.parse(text, (_, value, context) =>
    tooLong(value) && JSON.rawJSON ? JSON.rawJSON(context.source) : value,
  );
