"""Fill missing values from the rows that forests find alike."""
